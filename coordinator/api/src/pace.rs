//! Gives up on a request body that stops arriving.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use axum::BoxError;
use axum::body::{Body, Bytes};
use http_body::{Frame, SizeHint};
use tokio::time::{Sleep, sleep};

use crate::limits::BODY_PAUSE;

#[derive(Debug, thiserror::Error)]
#[error("no part of the body arrived for {BODY_PAUSE:?}")]
pub struct Stalled;

/// Unlike tower-http's `TimeoutBody`, it keeps the announced length, by which handlers refuse a body
/// without reading it.
struct Paced {
    body: Body,
    pause: Option<Pin<Box<Sleep>>>,
}

pub fn paced(body: Body) -> Body {
    Body::new(Paced { body, pause: None })
}

impl http_body::Body for Paced {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        if let Poll::Ready(frame) = Pin::new(&mut self.body).poll_frame(context) {
            self.pause = None;
            return Poll::Ready(frame.map(|it| it.map_err(axum::Error::into_inner)));
        }
        let pause = self
            .pause
            .get_or_insert_with(|| Box::pin(sleep(BODY_PAUSE)));
        ready!(pause.as_mut().poll(context));
        Poll::Ready(Some(Err(Stalled.into())))
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
