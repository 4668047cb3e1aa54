//! Takes in a request's body, within the limits on size, time and memory.

use std::io;
use std::time::Duration;

use admission_runtime::MAX_BODY_BYTES;
use http::StatusCode;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use tokio::time::timeout;

use crate::lane::{Buffer, Lane};

/// Each connection has room for one ordinary body.
pub const MAX_CONNECTIONS: usize = 512;
const LARGEST_ORDINARY_BODY: usize = 128 << 10;
const ORDINARY_THREADS: usize = 4;
const LARGE_BODIES: usize = 8;
/// Half of the shortest webhook timeout, so that the API server has time to try again.
const WAIT_FOR_ROOM: Duration = Duration::from_secs(5);
const BODY_TIMEOUT: Duration = Duration::from_secs(10);

/// A reply in plain text, in place of a verdict.
pub type PlainReply = (StatusCode, &'static str);

const BUSY: PlainReply = (
    StatusCode::SERVICE_UNAVAILABLE,
    "too many reviews of this size are in progress",
);
const TOO_SLOW: PlainReply = (
    StatusCode::REQUEST_TIMEOUT,
    "the body did not arrive within 10 s",
);
const CUT_SHORT: PlainReply = (StatusCode::BAD_REQUEST, "the body was cut short");

/// Large reviews have a lane of their own, so that they hold up only each other.
pub struct Intake {
    ordinary: Lane,
    large: Lane,
}

pub enum Received<'a> {
    Whole(&'a Lane, Buffer),
    TooLarge,
}

impl Intake {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            ordinary: Lane::new(LARGEST_ORDINARY_BODY, MAX_CONNECTIONS, ORDINARY_THREADS)?,
            // One thread, because an evaluation may take many times the size of the body.
            large: Lane::new(MAX_BODY_BYTES, LARGE_BODIES, 1)?,
        })
    }

    pub async fn receive(&self, mut incoming: Incoming) -> Result<Received<'_>, PlainReply> {
        let received = self.read(&mut incoming).await;
        if matches!(received, Ok(Received::TooLarge) | Err(BUSY)) {
            // A client that is still sending would get a reset instead of the refusal.
            let discard = async move { while let Some(Ok(_)) = incoming.frame().await {} };
            tokio::spawn(timeout(BODY_TIMEOUT, discard));
        }
        received
    }

    async fn read(&self, incoming: &mut Incoming) -> Result<Received<'_>, PlainReply> {
        let lane = match incoming.size_hint().exact() {
            Some(length) if length > MAX_BODY_BYTES as u64 => return Ok(Received::TooLarge),
            Some(length) if length <= LARGEST_ORDINARY_BODY as u64 => &self.ordinary,
            _ => &self.large,
        };
        let buffer = timeout(WAIT_FOR_ROOM, lane.enter()).await;
        let mut buffer = buffer.map_err(|_| BUSY)?;
        let fill = async {
            while let Some(frame) = incoming.frame().await {
                let data = frame.map_err(|_| CUT_SHORT)?.into_data();
                let data = data.unwrap_or_default();
                if buffer.body.len() + data.len() > lane.largest_body {
                    return Ok(Received::TooLarge);
                }
                buffer.body.extend_from_slice(&data);
            }
            Ok(Received::Whole(lane, buffer))
        };
        timeout(BODY_TIMEOUT, fill).await.unwrap_or(Err(TOO_SLOW))
    }
}
