fn main() -> std::process::ExitCode {
    skillpkg::commands::main()
}
