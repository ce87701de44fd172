fn main() -> std::process::ExitCode {
    roya_tool::main()
}
