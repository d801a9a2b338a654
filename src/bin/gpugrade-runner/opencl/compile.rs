use std::ffi::CString;

use anyhow::{Result, bail};
use gpugrade::api::{Api::OpenCl, Element};
use gpugrade::protocol::{Compile, Compiled, KernelFacts, ParameterKind};
use ocl::core::{
    self, ArgVal, Kernel, KernelArgAddressQualifier, KernelArgInfo, KernelArgInfoResult,
    KernelInfo, KernelInfoResult, KernelWorkGroupInfo, KernelWorkGroupInfoResult, ProgramBuildInfo,
    ProgramBuildInfoResult, ProgramInfo,
};
use ocl::{Context, Device, ffi};

use super::Checked;

/// Also returns the log. There is no program if the source has errors.
pub fn build(
    context: &Context,
    device: Device,
    request: &Compile,
) -> Result<(String, Option<core::Program>)> {
    // If clang refuses the source, the device's own compiler says why.
    let source = super::clang::preprocess(request)
        .map_or_else(|_| request.unit(), |(_, text)| text.unwrap_or_else(|| request.unit()));
    let mut outcome = build_as(context, device, request, &source, "")?;
    // Unless it is asked for more, a compiler may know only OpenCL C 1.2.
    for standard in ["-cl-std=CL3.0", "-cl-std=CL2.0"] {
        if outcome.1.is_none()
            && (OpenCl.dialect().lacking_feature)(&outcome.0).is_some()
            && let Ok(newer) = build_as(context, device, request, &source, standard)
            // An error in the source counts, and one about the option doesn't.
            && (newer.1.is_some() || newer.0.contains(&request.source))
        {
            outcome = newer;
        }
    }
    Ok(outcome)
}

pub fn build_as(
    context: &Context,
    device: Device,
    request: &Compile,
    source: &str,
    standard: &str,
) -> Result<(String, Option<core::Program>)> {
    let include_dirs: String =
        request.include_dirs.iter().map(|dir| format!(" -I {dir}")).collect();
    let own = request.options.join(" ");
    let options =
        CString::new(format!("-cl-kernel-arg-info{include_dirs} {own} {standard}").trim_end())?;

    let program = core::create_program_with_source(context, &[CString::new(source)?]).checked()?;
    let built = core::build_program(&program, Some(&[device]), &options, None, None);
    // `ocl` reports a failed build with an empty log as a success.
    let status =
        core::get_program_build_info(&program, device, ProgramBuildInfo::BuildStatus).checked()?;
    let is_built =
        matches!(status, ProgramBuildInfoResult::BuildStatus(core::ProgramBuildStatus::Success));
    let log = super::clang::with_source_lines(&build_log(&program, device), source);
    match built {
        Err(error) if error.api_status().is_some() && log.trim().is_empty() => Err(error).checked(),
        _ => Ok((log, is_built.then_some(program))),
    }
}

pub fn kernel(
    program: &core::Program,
    device: Device,
    name: &str,
) -> Result<(Compiled, Option<Kernel>)> {
    let names = core::get_program_info(program, ProgramInfo::KernelNames);
    let names = names.map(|names| names.to_string()).unwrap_or_default();
    let found: Vec<_> =
        names.split(';').filter(|name| !name.is_empty()).map(String::from).collect();
    if !found.iter().any(|known| known == name) {
        return Ok((Compiled::NoSuchKernel { found }, None));
    }
    let kernel = core::create_kernel(program, name).checked()?;
    Ok((Compiled::Kernel(facts(&kernel, device)?), Some(kernel)))
}

/// Not through `ocl`, which refuses a log that is not UTF-8.
fn build_log(program: &core::Program, device: Device) -> String {
    let query = |buffer: &mut [u8]| {
        let mut size = 0;
        let start =
            if buffer.is_empty() { std::ptr::null_mut() } else { buffer.as_mut_ptr().cast() };
        let (program, device) = (program.as_ptr(), device.as_core().as_raw());
        // SAFETY: the driver writes at most `buffer.len()` bytes.
        unsafe {
            ffi::clGetProgramBuildInfo(
                program,
                device,
                ffi::CL_PROGRAM_BUILD_LOG,
                buffer.len(),
                start,
                &mut size,
            )
        };
        size
    };
    let mut log = vec![0; query(&mut [])];
    query(&mut log);
    String::from_utf8_lossy(&log).trim_end_matches('\0').to_owned()
}

fn facts(kernel: &Kernel, device: Device) -> Result<KernelFacts> {
    use KernelWorkGroupInfoResult::{CompileWorkGroupSize, LocalMemSize};
    let group_info = |info| core::get_kernel_work_group_info(kernel, device, info).checked();
    let (KernelInfoResult::NumArgs(count), CompileWorkGroupSize(sides), LocalMemSize(local_memory)) = (
        core::get_kernel_info(kernel, KernelInfo::NumArgs).checked()?,
        group_info(KernelWorkGroupInfo::CompileWorkGroupSize)?,
        group_info(KernelWorkGroupInfo::LocalMemSize)?,
    ) else {
        bail!("the driver does not describe the kernel");
    };
    let parameters: Vec<_> =
        (0..count).map(|index| parameter(kernel, index)).collect::<Result<_>>()?;
    Ok(KernelFacts {
        has_dynamic_local_memory: parameters.contains(&ParameterKind::Local),
        parameters,
        required_work_group: (sides[0] > 0)
            .then(|| sides.map(|side| u32::try_from(side).unwrap_or(u32::MAX))),
        local_memory,
        ..KernelFacts::default()
    })
}

pub fn by_value(bytes: &[u8]) -> ArgVal<'_> {
    // SAFETY: the result borrows the bytes, which the driver only reads.
    unsafe { ArgVal::from_raw(bytes.len(), bytes.as_ptr().cast(), false) }
}

fn parameter(kernel: &Kernel, index: u32) -> Result<ParameterKind> {
    use KernelArgAddressQualifier::{Constant, Global, Local, Private};
    use KernelArgInfoResult::AddressQualifier;
    let info = |info| core::get_kernel_arg_info(kernel, index, info, None).checked();
    let type_name = info(KernelArgInfo::TypeName).map(|name| name.to_string()).unwrap_or_default();
    let type_name = type_name.replace("unsigned ", "u");
    let takes = |bytes: &u8| {
        core::set_kernel_arg(kernel, index, by_value(&[0; 8][..usize::from(*bytes)])).is_ok()
    };
    Ok(match info(KernelArgInfo::AddressQualifier)? {
        AddressQualifier(Global | Constant) => ParameterKind::Buffer(Element::named(
            type_name.trim_end_matches(|c: char| !c.is_alphabetic()),
        )),
        AddressQualifier(Local) => ParameterKind::Local,
        AddressQualifier(Private) => match Element::named(&type_name) {
            Some(element) => ParameterKind::Scalar(element),
            // A vector, as in `int2`.
            None if Element::named(type_name.trim_end_matches(char::is_numeric)).is_some() => {
                ParameterKind::Other
            }
            None => [4, 8, 2, 1]
                .into_iter()
                .find(takes)
                .map_or(ParameterKind::Other, ParameterKind::Untyped),
        },
        _ => ParameterKind::Other,
    })
}
