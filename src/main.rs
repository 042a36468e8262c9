fn main() -> std::process::ExitCode {
    subthread::cli::main()
}
