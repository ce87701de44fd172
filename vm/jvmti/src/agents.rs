//! Loading agents' libraries, and calling their entry points.

use std::ffi::{CStr, CString, c_char};
use std::path::PathBuf;

use parking_lot::Mutex;
use roya_jni::{Library, in_native};
use roya_runtime::{Thread, strings, vm};

type Unload = extern "C" fn(usize);

/// The `Agent_OnUnload` of each agent that has started.
static UNLOADS: Mutex<Vec<Unload>> = Mutex::new(Vec::new());

/// Calls an agent's entry point, and returns what that does.
fn run(t: &Thread, library: &str, is_path: bool, options: &str, entry: &CStr) -> Result<i32, String> {
    let file = PathBuf::from(if is_path { library.into() } else { format!("lib{library}.so") });
    // A name is looked for among the JDK's libraries, then wherever the system looks.
    let path = Some(vm().java_home.join("lib").join(&file)).filter(|path| !is_path && path.exists()).unwrap_or(file);
    let options = CString::new(options).map_err(|_| "An agent's options hold a NUL")?;
    in_native(t, |_| {
        let opened =
            Library::open(&path).map_err(|error| format!("Could not find agent library {library}: {error}"))?;
        let function = opened
            .symbol(entry)
            .ok_or_else(|| format!("The agent library {library} has no {}", entry.to_string_lossy()))?;
        // SAFETY: the specification gives the entry points this type.
        let function: extern "C" fn(usize, *const c_char, usize) -> i32 = unsafe { std::mem::transmute(function) };
        // An agent that attaches may call native methods of its own from the entry point.
        roya_jni::add_agent_library(opened);
        // Agents are known to keep the options.
        let code = function(roya_jni::java_vm(), options.into_raw(), 0);
        if let Some(unload) = opened.symbol(c"Agent_OnUnload").filter(|_| code == 0) {
            // SAFETY: the specification gives it this type.
            UNLOADS.lock().push(unsafe { std::mem::transmute::<usize, Unload>(unload) });
        }
        Ok(code)
    })
}

/// Runs `Agent_OnUnload` of each agent. The libraries stay open, as daemon threads may still be in them.
pub fn unload_all(t: &Thread) {
    let unloads = std::mem::take(&mut *UNLOADS.lock());
    unloads.into_iter().for_each(|unload| in_native(t, |_| unload(roya_jni::java_vm())));
}

/// Runs `Agent_OnLoad` of each agent on the command line, before any Java code.
pub fn load_at_start(t: &Thread) -> Result<(), String> {
    vm().options.agents.iter().try_for_each(|agent| {
        match run(t, &agent.library, agent.is_path, &agent.options, c"Agent_OnLoad")? {
            0 => Ok(()),
            _ => Err(format!("agent library failed to init: {}", agent.library)),
        }
    })
}

/// Runs `Agent_OnAttach`, and returns its code.
pub fn load_into_running_vm(t: &Thread, library: &str, is_path: bool, options: &str) -> Result<i32, String> {
    if !vm().options.service.enable_dynamic_agent_loading {
        return Err(
            "Dynamic agent loading is not enabled. Use -XX:+EnableDynamicAgentLoading to launch target VM.".into()
        );
    }
    if library == "instrument" {
        let load = || {
            let (modules, name) = (t.boot_class("jdk/internal/module/Modules")?, strings::new(t, "java.instrument")?);
            t.invoke_static(modules, "loadModule", "(Ljava/lang/String;)Ljava/lang/Module;", &[name.into()])
        };
        load().map_err(|thrown| format!("Cannot load java.instrument: {}", t.catch(thrown).class()))?;
    }
    let code = run(t, library, is_path, options, c"Agent_OnAttach");
    t.clear_exception();
    code
}
