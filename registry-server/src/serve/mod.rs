//! Accepts connections until told to stop, then lets the requests under way finish.

mod service;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio_io_timeout::TimeoutStream;

use self::service::Service;
use crate::App;
use crate::routes::Limiter;
use crate::routes::extract::Listening;

/// How long a connection may take to send a request's head, which also ends idle ones.
/// It is longer than the minute after which common load balancers drop their own.
const HEAD_TIMEOUT: Duration = Duration::from_secs(75);
/// How long a client may take none of a reply, which holds memory meanwhile.
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);
const CHORES_EVERY: Duration = Duration::from_secs(5);
const GRACE: Duration = Duration::from_secs(25);

pub async fn serve(app: Arc<App>, listener: TcpListener, stop: impl Future<Output = ()>) {
    let limiter = Limiter::new(&app);
    let service = Arc::new(Service::new(&app, &limiter));
    let chores = tokio::spawn(do_chores(app.clone(), limiter));
    let (stopping, _) = watch::channel(());
    let mut stop = pin!(stop);
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = &mut stop => break,
        };
        match accepted {
            Ok((socket, peer)) => {
                let (service, stopping) = (service.clone(), stopping.subscribe());
                tokio::spawn(serve_connection(socket, peer, service, stopping));
            }
            Err(cause) => {
                tracing::warn!(%cause, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
    drop(listener);
    stopping.send_replace(());
    tracing::info!("stopping");
    let finish = async {
        stopping.closed().await;
        chores.abort();
        store_downloads(&app).await;
        app.close().await;
    };
    if tokio::time::timeout(GRACE, finish).await.is_err() {
        tracing::warn!("stopped with requests under way");
    }
}

/// Keeps the search index close behind, so that no search waits for much, and stores download counts.
async fn do_chores(app: Arc<App>, limiter: Arc<Limiter>) {
    // On its own clock, so that a long indexing does not let the clients pile up.
    let forget = async {
        loop {
            tokio::time::sleep(CHORES_EVERY).await;
            limiter.forget_idle_clients();
        }
    };
    tokio::join!(forget, keep_up(app));
}

async fn keep_up(app: Arc<App>) {
    loop {
        let index = async { app.catalogue(&*app.view().await?).await };
        if let Err(error) = index.await {
            tracing::warn!(cause = error.message, "cannot update the search index");
        }
        tokio::time::sleep(CHORES_EVERY).await;
        store_downloads(&app).await;
    }
}

async fn store_downloads(app: &App) {
    if let Err(error) = app.store_downloads().await {
        tracing::warn!(cause = error.message, "cannot store download counts");
    }
}

async fn serve_connection(
    socket: TcpStream,
    peer: SocketAddr,
    service: Arc<Service>,
    mut stopping: watch::Receiver<()>,
) {
    let _already_closed = socket.set_nodelay(true);
    let (service, listening) = (&service, socket.local_addr().ok().map(Listening));
    let answer = service_fn(move |mut request: hyper::Request<_>| async move {
        if let Some(listening) = listening {
            request.extensions_mut().insert(listening);
        }
        Ok::<_, Infallible>(service.answer(request.map(Body::new), peer.ip()).await)
    });
    let mut builder = http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIMEOUT);
    let mut socket = TimeoutStream::new(socket);
    socket.set_write_timeout(Some(WRITE_TIMEOUT));
    let socket = TokioIo::new(Box::pin(socket));
    let mut connection = pin!(builder.serve_connection(socket, answer));
    tokio::select! {
        _ = &mut connection => return,
        _ = stopping.changed() => connection.as_mut().graceful_shutdown(),
    }
    let _client_left = connection.await;
}
