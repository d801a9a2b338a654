fn main() -> std::process::ExitCode {
    gpugrade::cli::main()
}
