/** The same habits, as the test pack has them and as real packs do. */
import { REAL_COMFYUI, type Setup } from "./comfy.js";

export interface Habits {
  name: string;
  setup: Setup;
  /** Why the tests cannot run here. */
  lacking?: string;
  send: string;
  receive: string;
  /** The widget of both that holds the name. */
  channel: string;
  rows: string;
  /** Its inputs follow the widget `count` once the button "Update inputs" is pressed. */
  stack: { type: string; count: string };
  panel: { type: string; match: string };
  /** Setting `format` to `video` brings the widget `crf`. `rate` is a float. */
  formats: { type: string; video: string; rate: string };
  /** Linking each of `inputs` adds the next. */
  grows: { type: string; inputs: string[] };
}

export const TEST_HABITS: Habits = {
  name: "the test pack",
  setup: {},
  send: "TestSend",
  receive: "TestReceive",
  channel: "channel",
  rows: "TestRows",
  stack: { type: "TestStack", count: "count" },
  panel: { type: "TestPanel", match: "match" },
  formats: { type: "TestFormats", video: "mp4", rate: "rate" },
  grows: { type: "TestGrows", inputs: ["in_1", "in_2", "in_3"] },
};

const packs = process.env.DUDDY_REAL_PACKS;

export const REAL_HABITS: Habits = {
  name: "real packs",
  setup: { packs },
  lacking: packs && REAL_COMFYUI ? undefined : "Needs COMFYUI_DIR and DUDDY_REAL_PACKS.",
  send: "SetNode",
  receive: "GetNode",
  channel: "Constant",
  rows: "Power Lora Loader (rgthree)",
  stack: { type: "ImageBatchMulti", count: "inputcount" },
  panel: { type: "Fast Groups Bypasser (rgthree)", match: "matchTitle" },
  formats: { type: "VHS_VideoCombine", video: "video/h264-mp4", rate: "frame_rate" },
  grows: { type: "Any Switch (rgthree)", inputs: [1, 2, 3, 4, 5, 6, 7].map((n) => `any_0${n}`) },
};
