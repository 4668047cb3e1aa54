//! An HTTP server that answers by a closure, and records what it was asked.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

pub struct Server {
    pub host: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub path: String,
    pub authorization: Option<String>,
}

pub enum Response {
    /// A status, one header or none, and a body.
    Whole(u16, String, String),
    /// A body that never ends, in pieces of this size with this pause between them.
    Endless(usize, Duration),
}

pub fn ok(body: impl ToString) -> Response {
    Response::Whole(200, String::new(), body.to_string())
}

pub fn status(code: u16) -> Response {
    Response::Whole(code, String::new(), String::new())
}

pub fn with_header(code: u16, header: String) -> Response {
    Response::Whole(code, header, String::new())
}

impl Server {
    pub async fn start(respond: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self {
            host: listener.local_addr().unwrap().to_string(),
            requests: Arc::default(),
        };
        let requests = server.requests.clone();
        let respond = Arc::new(move |request: Request| {
            let response = respond(&request);
            requests.lock().unwrap().push(request);
            response
        });
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(serve(stream, respond.clone()));
            }
        });
        server
    }

    /// Those since the last call.
    pub fn requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

async fn serve(stream: TcpStream, respond: Arc<impl Fn(Request) -> Response>) -> Option<()> {
    let mut stream = BufReader::new(stream);
    // A TLS handshake begins with no letter.
    stream
        .fill_buf()
        .await
        .ok()?
        .first()
        .filter(|it| it.is_ascii_uppercase())?;
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        stream
            .read_line(&mut head)
            .await
            .ok()
            .filter(|it| *it > 0)?;
    }
    let authorization = head
        .lines()
        .find_map(|it| it.strip_prefix("authorization: "));
    let response = respond(Request {
        path: head.split(' ').nth(1)?.to_owned(),
        authorization: authorization.map(str::to_owned),
    });
    let (code, header, body) = match &response {
        Response::Whole(code, header, body) => (*code, header.as_str(), body.as_str()),
        Response::Endless(..) => (200, "", ""),
    };
    let header = if header.is_empty() {
        "server: test"
    } else {
        header
    };
    let body = if head.starts_with("HEAD") { "" } else { body };
    let text = format!("HTTP/1.1 {code} -\r\nconnection: close\r\n{header}\r\n\r\n{body}");
    stream.write_all(text.as_bytes()).await.ok()?;
    while let Response::Endless(bytes, pause) = response {
        stream.write_all(&vec![b' '; bytes]).await.ok()?;
        tokio::time::sleep(pause).await;
    }
    Some(())
}
