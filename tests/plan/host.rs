//! A web server on loopback that answers as a test says, faults included.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

#[derive(Clone)]
pub struct Host {
    pub url: String,
    seen: Arc<Mutex<Vec<Request>>>,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// With the query.
    pub path: String,
    /// By their names in lower case.
    pub headers: HashMap<String, String>,
    pub body: Value,
}

#[derive(Default)]
pub struct Reply {
    status: u16,
    headers: Vec<(&'static str, String)>,
    body: Vec<u8>,
    /// After so many bytes of the body the connection is closed, or if `hangs` left silent.
    cut: Option<usize>,
    hangs: bool,
}

impl Host {
    pub async fn start(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (host, answer) = (Self { url, seen: Arc::default() }, Arc::new(answer));
        let seen = host.seen.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (seen, answer) = (seen.clone(), answer.clone());
                tokio::spawn(async move {
                    let mut stream = BufReader::new(stream);
                    let request = read(&mut stream).await?;
                    seen.lock().unwrap().push(request.clone());
                    answer(&request).send(&mut stream, &request.method).await.ok()
                });
            }
        });
        host
    }

    pub fn seen(&self, method: &str) -> Vec<Request> {
        self.seen.lock().unwrap().iter().filter(|it| it.method == method).cloned().collect()
    }
}

async fn read(stream: &mut BufReader<TcpStream>) -> Option<Request> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        stream.read_line(&mut head).await.ok().filter(|count| *count > 0)?;
    }
    let fields = head.lines().filter_map(|line| line.split_once(": "));
    let headers: HashMap<_, String> =
        fields.map(|(name, it)| (name.to_lowercase(), it.into())).collect();
    let mut body = vec![0; headers.get("content-length").map_or(0, |it| it.parse().unwrap())];
    stream.read_exact(&mut body).await.ok()?;
    let (mut words, body) = (head.split(' '), serde_json::from_slice(&body).unwrap_or_default());
    Some(Request { method: words.next()?.into(), path: words.next()?.into(), headers, body })
}

impl Reply {
    pub fn status(status: u16) -> Self {
        Self { status, ..Self::default() }
    }

    pub fn bytes(body: &[u8]) -> Self {
        Self { body: body.into(), ..Self::status(200) }
    }

    pub fn json(body: &Value) -> Self {
        Self::bytes(body.to_string().as_bytes())
    }

    pub fn redirect(to: &str) -> Self {
        Self::status(302).header("location", to)
    }

    /// The file, from where the request's `Range` says.
    pub fn ranged(request: &Request, file: &[u8]) -> Self {
        let Some(range) = request.headers.get("range") else { return Self::bytes(file) };
        let start: usize =
            range.trim_start_matches("bytes=").trim_end_matches('-').parse().unwrap();
        let reply = Self { status: 206, ..Self::bytes(&file[start..]) };
        reply.header("content-range", format!("bytes {start}-{}/{}", file.len() - 1, file.len()))
    }

    pub fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }

    pub fn dropped_after(self, bytes: usize) -> Self {
        Self { cut: Some(bytes), ..self }
    }

    pub fn silent_after(self, bytes: usize) -> Self {
        Self { hangs: true, ..self.dropped_after(bytes) }
    }

    async fn send(self, stream: &mut BufReader<TcpStream>, method: &str) -> std::io::Result<()> {
        let Self { status, headers, body, cut, hangs } = self;
        let mut head = format!(
            "HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {}\r\n",
            body.len()
        );
        headers.iter().for_each(|(name, value)| head += &format!("{name}: {value}\r\n"));
        stream.write_all(format!("{head}\r\n").as_bytes()).await?;
        if method != "HEAD" {
            stream.write_all(&body[..cut.unwrap_or(usize::MAX).min(body.len())]).await?;
        }
        if hangs {
            stream.read_u8().await?;
        }
        stream.shutdown().await
    }
}
