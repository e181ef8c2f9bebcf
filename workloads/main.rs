//! The `ruckus` binary: the bundled workloads behind the library's command line. They use only its public API.

mod abd_register;
mod bakery;
mod carvalho_roucairol;
mod lamport;
mod lease_lock;
mod lock;
mod maekawa;
mod raymond;
mod ricart_agrawala;
mod service;
mod stable;

fn main() -> std::process::ExitCode {
    ruckus::Cli::new()
        .with::<ricart_agrawala::RicartAgrawala>()
        .with::<maekawa::Maekawa>()
        .with::<carvalho_roucairol::CarvalhoRoucairol>()
        .with::<lamport::Lamport>()
        .with::<raymond::Raymond>()
        .with::<bakery::Bakery>()
        .with::<lease_lock::LeaseLock>()
        .with::<abd_register::AbdRegister>()
        .main()
}
