//! Compiles GLSL to SPIR-V.

use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use gpugrade::protocol::{Compile, GLSLC};

/// Also returns the log. There is no code if the source has errors.
pub fn compile(request: &Compile, vulkan_minor: u32) -> Result<(String, Option<Vec<u32>>)> {
    let mut glslc = Command::new(std::env::var_os(GLSLC).context("glslc was not named")?);
    glslc.args(["-O", "-fshader-stage=compute", &format!("--target-env=vulkan1.{vulkan_minor}")]);
    glslc.args(request.include_dirs.iter().map(|folder| format!("-I{folder}")));
    glslc.args(request.defines.iter().map(|(name, value)| format!("-D{name}={value}")));
    let output = glslc.args([&request.source, "-o", "-"]).stdin(Stdio::null()).output()?;
    if let Some(signal) = output.status.signal() {
        bail!("glslc ended with signal {signal}");
    }
    let code = output.status.success().then(|| bytemuck::pod_collect_to_vec(&output.stdout));
    Ok((String::from_utf8_lossy(&output.stderr).into_owned(), code))
}

/// A real extension that this glslc is too old for. Any other unknown name is a misspelling.
pub fn unknown_extension(log: &str) -> Option<String> {
    let is_refused = |name: &&str| log.contains(&format!("extension not supported: {name}\n"));
    ["GL_KHR_cooperative_matrix", "GL_NV_cooperative_matrix2"]
        .into_iter()
        .find(is_refused)
        .map(String::from)
}
