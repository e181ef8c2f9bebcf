//! The `ruckus` binary: the bundled workloads behind the library's command line.

fn main() -> std::process::ExitCode {
    ruckus::cli::main()
}
