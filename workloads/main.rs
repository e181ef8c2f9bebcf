//! The `ruckus` binary: the bundled workloads behind the library's command line. They use only its public API.

mod lock;
mod maekawa;
mod ricart_agrawala;
mod stable;

fn main() -> std::process::ExitCode {
    ruckus::Cli::new().with::<ricart_agrawala::RicartAgrawala>().with::<maekawa::Maekawa>().main()
}
