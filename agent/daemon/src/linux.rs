//! What a cell needs of Linux. Elsewhere the binary still builds, but cannot be an agent.

#[cfg(not(target_os = "linux"))]
pub use absent::*;
#[cfg(target_os = "linux")]
pub use present::*;

#[cfg(target_os = "linux")]
mod present {
    use std::io;
    use std::os::linux::net::SocketAddrExt;
    use std::os::unix::net::{SocketAddr, UnixListener};

    use prometheus::Registry;
    use prometheus::process_collector::ProcessCollector;
    use rustix::process::{DumpableBehavior, getpid, set_child_subreaper, set_dumpable_behavior};

    /// Keeps other processes of the same user from this one's memory and descriptors.
    pub fn seal_process() -> io::Result<()> {
        Ok(set_dumpable_behavior(DumpableBehavior::NotDumpable)?)
    }

    /// Makes orphaned descendants children of this process, and keeps them from gaining rights.
    pub fn hold_descendants() -> io::Result<()> {
        set_child_subreaper(Some(getpid()))?;
        Ok(rustix::thread::set_no_new_privs(true)?)
    }

    /// Only one process can hold a name, and it is free again however that process ends.
    pub fn claim(name: &str) -> io::Result<UnixListener> {
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(name)?)
    }

    pub fn measure_process(registry: &Registry) -> prometheus::Result<()> {
        let collector = ProcessCollector::new(getpid().as_raw_pid(), "furrow");
        registry.register(Box::new(collector))
    }
}

#[cfg(not(target_os = "linux"))]
mod absent {
    use std::io;
    use std::os::unix::net::UnixListener;

    pub fn seal_process() -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn hold_descendants() -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn claim(_name: &str) -> io::Result<UnixListener> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn measure_process(_registry: &prometheus::Registry) -> prometheus::Result<()> {
        Ok(())
    }
}
