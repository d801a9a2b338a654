//! Compiles CUDA C++. This needs the toolkit, but no GPU.

use std::ffi::{CStr, CString, c_char};

use anyhow::{Context, Result, ensure};
use cudarc::nvrtc::result::{compile_program, get_program_log, get_ptx};
use cudarc::nvrtc::sys::{self, nvrtcProgram, nvrtcResult};
use gpugrade::protocol::Compile;

const PRELUDE: &str = include_str!("prelude.cuh");

pub struct Program {
    pub ptx: String,
    /// Machine code, or PTX for a GPU that is newer than the toolkit.
    pub image: Vec<u8>,
    /// The symbol of the instance that was asked for.
    pub instance: Option<String>,
}

pub fn version() -> Result<(i32, i32)> {
    let (mut major, mut minor) = (0, 0);
    // SAFETY: it writes two integers. Without the library it would panic.
    unsafe {
        ensure!(sys::is_culib_present(), "NVRTC can't be loaded");
        sys::nvrtcVersion(&mut major, &mut minor).result()?;
    }
    Ok((major, minor))
}

/// `toolkit` is the folder of CUDA's headers. Also returns the log. There is no program if the source has errors.
pub fn compile(
    request: &Compile,
    architecture: i32,
    toolkit: &str,
) -> Result<(String, Option<Program>)> {
    let supported = newest_supported(architecture)?;
    let is_native = supported == architecture;
    // From CUDA 13, `cuda/` and `cub/` lie in a folder of their own.
    let folders =
        request.include_dirs.iter().cloned().chain([format!("{toolkit}/cccl"), toolkit.to_owned()]);
    let mut options: Vec<String> = folders.map(|folder| format!("-I{folder}")).collect();
    options.push(format!("-arch={}_{supported}", if is_native { "sm" } else { "compute" }));
    // Lines are for the sanitizer, and cost no speed.
    let lines = if request.debug { "-G" } else { "-lineinfo" };
    options.extend(["-std=c++17", "-default-device", lines].map(String::from));

    let program = create(request)?;
    let instance = request.instance.as_deref().map(CString::new).transpose()?;
    // SAFETY: the program is alive, and each buffer has the size that NVRTC asked for.
    unsafe {
        if let Some(instance) = &instance {
            sys::nvrtcAddNameExpression(program, instance.as_ptr()).result()?;
        }
        let outcome = compile_program(program, &options);
        let log = text(&get_program_log(program)?);
        match outcome {
            Err(error) if error.0 == nvrtcResult::NVRTC_ERROR_COMPILATION => {
                return Ok((log, None));
            }
            outcome => outcome.with_context(|| log.clone())?,
        }
        let ptx = text(&get_ptx(program)?);
        let mut image = format!("{ptx}\0").into_bytes();
        if is_native {
            let mut size = 0;
            sys::nvrtcGetCUBINSize(program, &mut size).result()?;
            image = vec![0; size];
            sys::nvrtcGetCUBIN(program, image.as_mut_ptr().cast()).result()?;
        }
        let lowered = |instance: CString| {
            let mut symbol = std::ptr::null();
            sys::nvrtcGetLoweredName(program, instance.as_ptr(), &mut symbol).result()?;
            anyhow::Ok(CStr::from_ptr(symbol).to_string_lossy().into_owned())
        };
        Ok((log, Some(Program { ptx, image, instance: instance.map(lowered).transpose()? })))
    }
}

fn create(request: &Compile) -> Result<nvrtcProgram> {
    let source = CString::new(format!("{PRELUDE}{}", request.unit()))?;
    let header = |(name, path): &(String, String)| {
        anyhow::Ok((CString::new(name.as_str())?, CString::new(std::fs::read(path)?)?))
    };
    let headers: Vec<_> = request.headers.iter().map(header).collect::<Result<_>>()?;
    let (names, texts): (Vec<_>, Vec<_>) =
        headers.iter().map(|(name, text)| (name.as_ptr(), text.as_ptr())).unzip();
    let (mut program, count) = (std::ptr::null_mut(), headers.len().try_into()?);
    let (source, name) = (source.as_ptr(), c"gpugrade".as_ptr());
    // SAFETY: every string outlives the call, which copies them.
    unsafe {
        sys::nvrtcCreateProgram(&mut program, source, name, count, texts.as_ptr(), names.as_ptr())
    }
    .result()?;
    Ok(program)
}

/// The newest architecture up to `wanted` that this NVRTC compiles for.
pub fn newest_supported(wanted: i32) -> Result<i32> {
    let mut count = 0;
    // SAFETY: the list has the length that NVRTC gave.
    let known = unsafe {
        sys::nvrtcGetNumSupportedArchs(&mut count).result()?;
        let mut known = vec![0; count.try_into()?];
        sys::nvrtcGetSupportedArchs(known.as_mut_ptr()).result()?;
        known
    };
    let newest = known.into_iter().filter(|known| *known <= wanted).max();
    newest.with_context(|| format!("this toolkit no longer compiles for sm_{wanted}"))
}

fn text(characters: &[c_char]) -> String {
    String::from_utf8_lossy(bytemuck::cast_slice(characters)).trim_end_matches('\0').to_owned()
}
