/// Reading a catalog is mostly small allocations, at which the system's allocators are slower.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    catalog::cli::main()
}
