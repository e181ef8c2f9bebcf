//! A plain turmoil test that has gained ruckus's recorder, checker and report. The added lines end in `// +`.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use ruckus::check::{Outcome, Verdict, check}; // +
use ruckus::{Model, history::Recorder, report::RunReport}; // +
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::sleep;
use turmoil::net::{TcpListener, TcpStream};

const PORT: u16 = 7000;
/// A request is a number to store, or this.
const READ: u64 = u64::MAX;

async fn ask(server: &str, request: u64) -> std::io::Result<u64> {
    let mut stream = TcpStream::connect((server, PORT)).await?;
    stream.write_u64(request).await?;
    stream.read_u64().await
}

/// A register that answers a write at once, and copies it to its backup in the background.
async fn serve(backup: Option<&'static str>) -> turmoil::Result {
    let (listener, register) = (TcpListener::bind(("0.0.0.0", PORT)).await?, Arc::new(AtomicU64::new(0)));
    loop {
        let ((mut stream, _), register) = (listener.accept().await?, register.clone());
        tokio::spawn(async move {
            let request = stream.read_u64().await?;
            if request != READ {
                register.store(request, Relaxed);
                backup.map(|backup| tokio::spawn(ask(backup, request)));
            }
            stream.write_u64(register.load(Relaxed)).await
        });
    }
}

/// Three clients write to the primary and read from `reads_from`, while the link to the backup stalls.
fn simulate(reads_from: &'static str) -> turmoil::Result<Outcome> {
    let recorder = Recorder::new(|| turmoil::sim_elapsed().unwrap_or_default()); // +
    let mut sim = turmoil::Builder::new().rng_seed(1).max_message_latency(Duration::from_millis(10)).build();
    sim.host("primary", || serve(Some("backup")));
    sim.host("backup", || serve(None));
    for client in 0..3 {
        let recorder = recorder.clone(); // +
        sim.client(format!("client-{client}"), async move {
            for value in (1..=10).map(|round| 10 * round + client) {
                let write = recorder.invoke(client, "write", value); // +
                ask("primary", value).await?;
                write.ok(value); // +
                let read = recorder.invoke(client, "read", ()); // +
                let seen = ask(reads_from, READ).await?;
                read.ok(seen); // +
            }
            Ok(())
        });
    }
    let faults = recorder.clone(); // +
    sim.client("nemesis", async move {
        sleep(Duration::from_millis(100)).await;
        turmoil::hold("primary", "backup");
        faults.fault("start-partition", "the primary is cut off from the backup"); // +
        sleep(Duration::from_millis(150)).await;
        turmoil::release("primary", "backup");
        faults.fault("stop-partition", ()); // +
        Ok(())
    });
    sim.run()?;

    let history = recorder.history()?; // +
    let outcome = check(&history, &Model::register(), &Default::default())?; // +
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(reads_from); // +
    println!("{}", RunReport::of(reads_from, &history, &outcome).write(folder)?.display()); // +
    Ok(outcome)
}

#[test]
fn reads_from_the_primary_are_linearizable() -> turmoil::Result {
    assert_eq!(simulate("primary")?.verdict, Verdict::Valid);
    Ok(())
}

#[test]
fn reads_from_the_backup_are_stale() -> turmoil::Result {
    let outcome = simulate("backup")?;
    assert_eq!(outcome.verdict, Verdict::Invalid);
    println!("{}", outcome.witness.expect("an invalid history has a witness").explanation);
    Ok(())
}
