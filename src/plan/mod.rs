//! Steps, the state machine, tokens and policy. No I/O; time is passed in.

pub mod allowance;
pub mod change;
pub mod choice;
pub mod error;
pub mod excess;
pub mod filing;
pub mod gallery;
pub mod id;
pub mod lenient;
pub mod limits;
pub mod machine;
pub mod outcome;
pub mod parts;
pub mod policy;
pub mod proposal;
pub mod review;
pub mod step;
pub mod token;
