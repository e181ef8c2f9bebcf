//! One real host: its node, if it is one, and the operations that it is asked to perform.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use tokio::sync::mpsc;
use tokio::task::{JoinHandle, spawn_local};

use super::{Answer, Request};
use crate::workload::{Host, Op, Workload};

pub(crate) struct Place {
    pub id: usize,
    pub peers: Vec<SocketAddr>,
    pub bug: Option<&'static str>,
    /// Whether standard input is a socket to the bench, rather than a person.
    pub is_driven: bool,
}

/// A client's life, where its operations go, and the task that performs them.
type Session = (u64, mpsc::UnboundedSender<(u64, Op)>, JoinHandle<()>);
type Answers = Arc<dyn Fn(Answer) + Send + Sync>;

/// Runs until the node fails or, when driven, until the bench goes.
pub(crate) fn serve<W: Workload>(place: Place) -> io::Result<()> {
    let (sender, requests) = mpsc::unbounded_channel();
    let answers = if place.is_driven { obey_bench(sender)? } else { obey_person(sender, place.id) };
    let host = Host::new(place.id, place.peers, place.bug);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build_local(Default::default())?;
    runtime.block_on(async {
        spawn_local(perform_requests::<W>(host.clone(), requests, answers.clone()));
        if host.id() < host.nodes() {
            let stopped =
                |error: &io::Error| answers(Answer::Broke("error".into(), format!("stopped with an error: {error}")));
            W::node(host).await.inspect_err(stopped)?;
        }
        std::future::pending().await
    })
}

fn obey_bench(requests: mpsc::UnboundedSender<Request>) -> io::Result<Answers> {
    let socket = crate::sys::take_stdin()?;
    let reader = io::BufReader::new(socket.try_clone()?);
    std::thread::spawn(move || {
        let stream = serde_json::Deserializer::from_reader(reader).into_iter();
        stream.map_while(Result::ok).for_each(|request| drop(requests.send(request)));
        std::process::exit(0)
    });
    let socket = Mutex::new(socket);
    let answers: Answers = Arc::new(move |answer| {
        let line = serde_json::to_string(&answer).expect("an answer is plain data") + "\n";
        let _ = socket.lock().expect("never poisoned").write_all(line.as_bytes());
    });
    let on_panic = answers.clone();
    std::panic::set_hook(Box::new(move |panic| {
        on_panic(Answer::Broke("panic".into(), panic.to_string().replace('\n', " ")))
    }));
    Ok(answers)
}

/// Takes lines such as `acquire` or `write 3 7`: an operation, then its value and its key as JSON.
fn obey_person(requests: mpsc::UnboundedSender<Request>, node: usize) -> Answers {
    std::thread::spawn(move || {
        for line in io::stdin().lines().map_while(Result::ok).filter(|line| !line.trim().is_empty()) {
            let (f, rest) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
            match serde_json::Deserializer::from_str(rest).into_iter().collect::<Result<Vec<serde_json::Value>, _>>() {
                Ok(values) => {
                    let (value, key) = (values.first().cloned().unwrap_or_default(), values.get(1).cloned());
                    let _ = requests.send(Request { id: 0, session: (0, 0), f: f.into(), value, key, node });
                }
                Err(error) => eprintln!("write an operation, then its value and its key as JSON: {error}"),
            }
        }
    });
    Arc::new(|answer| match answer {
        Answer::Done(_, Ok(value)) => println!("ok {value}"),
        Answer::Done(_, Err(error)) => println!("not ok: {}", crate::report::text::printable(&error.to_string())),
        Answer::Broke(..) => {}
    })
}

async fn perform_requests<W: Workload>(host: Host, mut requests: mpsc::UnboundedReceiver<Request>, answers: Answers) {
    let mut sessions: BTreeMap<usize, Session> = BTreeMap::new();
    let mut names: BTreeMap<String, &'static str> = BTreeMap::new();
    while let Some(Request { id, session: (client, life), f, value, key, node }) = requests.recv().await {
        if sessions.get(&client).is_none_or(|&(known, ..)| known != life) {
            let ((sender, mut ops), host, answers) = (mpsc::unbounded_channel(), host.clone(), answers.clone());
            let task = spawn_local(async move {
                let mut state = W::default();
                while let Some((id, op)) = ops.recv().await {
                    answers(Answer::Done(id, state.perform(&host, &op).await));
                }
            });
            sessions.insert(client, (life, sender, task)).inspect(|(.., abandoned)| abandoned.abort());
        }
        let f = *names.entry(f).or_insert_with_key(|f| f.clone().leak());
        let _ = sessions[&client].1.send((id, Op { f, value, key, node }));
    }
}
