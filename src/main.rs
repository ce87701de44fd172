fn main() -> std::process::ExitCode {
    roya_launcher::main()
}
