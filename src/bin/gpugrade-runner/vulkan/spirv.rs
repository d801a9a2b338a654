//! Reads a compute shader's interface from its SPIR-V. Unknown instructions are passed over, so
//! that a newer glslc's output is read too.

use std::collections::{BTreeSet, HashMap};

use gpugrade::protocol::{KernelFacts, ParameterKind};
use spirv::{BuiltIn, Capability, Decoration, ExecutionMode, Op, StorageClass};

/// The capabilities that a device may lack, with Vulkan's names for them.
pub const FEATURES: [(Capability, &str); 6] = [
    (Capability::Float16, "shaderFloat16"),
    (Capability::Float64, "shaderFloat64"),
    (Capability::Int64, "shaderInt64"),
    (Capability::CooperativeMatrixKHR, "VK_KHR_cooperative_matrix"),
    (Capability::CooperativeMatrixNV, "VK_NV_cooperative_matrix"),
    (Capability::AtomicFloat32AddEXT, "VK_EXT_shader_atomic_float"),
];
const HEADER_WORDS: usize = 5;
/// Every device has that many sets.
pub const MAX_SETS: u32 = 4;
pub const MAX_BINDINGS: u32 = 16;
const MAX_TYPE_DEPTH: u32 = 64;

pub struct Shader {
    pub code: Vec<u32>,
    /// The set and the binding of each storage buffer.
    pub bindings: BTreeSet<(u32, u32)>,
    pub reads_lengths: bool,
    sides: [Side; 3],
    /// A push constant each, and `Other` for any resource that the runner can't supply.
    others: Vec<ParameterKind>,
    shared_bytes: u64,
    capabilities: Vec<u32>,
}

#[derive(Clone, Copy)]
struct Side {
    size: u32,
    /// The specialisation constant that can change it.
    id: Option<u32>,
}

impl Shader {
    pub fn read(code: Vec<u32>) -> Option<Self> {
        let module = Module::read(code.get(HEADER_WORDS..)?)?;
        let (mut bindings, mut others, mut shared_bytes) = (BTreeSet::new(), Vec::new(), 0u64);
        for variable in module.all(Op::Variable) {
            let &[pointer, id, class, ..] = variable else { return None };
            let pointee = *module.definitions.get(&pointer)?.1.get(1)?;
            let at = |decoration| module.decoration(id, decoration).unwrap_or(0);
            let (set, binding) = (at(Decoration::DescriptorSet), at(Decoration::Binding));
            let is_plain = module.definitions.get(&pointee)?.0 == Op::TypeStruct;
            match StorageClass::from_u32(class) {
                Some(StorageClass::StorageBuffer)
                    if is_plain && set < MAX_SETS && binding < MAX_BINDINGS =>
                {
                    bindings.insert((set, binding));
                }
                Some(
                    StorageClass::StorageBuffer
                    | StorageClass::Uniform
                    | StorageClass::UniformConstant,
                ) => others.push(ParameterKind::Other),
                Some(StorageClass::PushConstant) => {
                    let members = module.definitions.get(&pointee)?.1;
                    for member in members {
                        let words = module.push_constants(*member);
                        // Padding would come before a vector that is not aligned.
                        let is_aligned = others.len() % words.len().next_power_of_two() == 0;
                        others.extend(if is_aligned { words } else { vec![ParameterKind::Other] });
                    }
                }
                Some(StorageClass::Workgroup) => {
                    let bytes = module.size(pointee, 0, &mut HashMap::new());
                    shared_bytes = shared_bytes.saturating_add(bytes);
                }
                _ => {}
            }
        }
        let (sides, reads_lengths) =
            (open_or_fixed(module.sides()?), module.all(Op::ArrayLength).next().is_some());
        let capabilities = module.all(Op::Capability).flatten().copied().collect();
        Some(Self { code, bindings, reads_lengths, sides, others, shared_bytes, capabilities })
    }

    pub fn features(&self) -> impl Iterator<Item = &'static str> {
        let used = FEATURES.iter().filter(|(id, _)| self.capabilities.contains(&(*id as u32)));
        used.map(|(_, name)| *name)
    }

    /// The optimiser drops what a shader doesn't use, so there may be fewer parameters than it declares.
    pub fn facts(&self) -> KernelFacts {
        let buffers = self.bindings.iter().filter(|(set, _)| *set == 0).map(|(_, at)| at + 1).max();
        let buffers = vec![ParameterKind::Buffer; buffers.unwrap_or(0) as usize];
        let is_fixed = self.sides.iter().all(|side| side.id.is_none());
        KernelFacts {
            parameters: [buffers, self.others.clone()].concat(),
            required_work_group: is_fixed.then(|| self.sides.map(|side| side.size)),
            local_memory: self.shared_bytes,
            ..KernelFacts::default()
        }
    }

    pub fn work_group_ids(&self) -> [Option<u32>; 3] {
        self.sides.map(|side| side.id)
    }

    /// `wanted`, on the axes that the shader leaves open.
    pub fn work_group_near(&self, wanted: [u32; 3]) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.sides[axis].id.map_or(self.sides[axis].size, |_| wanted[axis]))
    }
}

/// A shader that gives a size of its own, or ties two axes together, is run as it stands.
fn open_or_fixed(sides: [Side; 3]) -> [Side; 3] {
    let ids: Vec<u32> = sides.iter().filter_map(|side| side.id).collect();
    let is_open =
        sides.iter().all(|side| side.size == 1) && BTreeSet::from_iter(&ids).len() == ids.len();
    sides.map(|side| Side { id: side.id.filter(|_| is_open), ..side })
}

struct Module<'a> {
    instructions: Vec<(Op, &'a [u32])>,
    /// Types and constants by their ids, with the operands that follow the id.
    definitions: HashMap<u32, (Op, &'a [u32])>,
}

impl<'a> Module<'a> {
    fn read(mut words: &'a [u32]) -> Option<Self> {
        let (mut instructions, mut definitions) = (Vec::new(), HashMap::new());
        while let Some(first) = words.first() {
            let (instruction, rest) = words.split_at_checked((first >> 16) as usize)?;
            let operands = instruction.get(1..)?;
            words = rest;
            let Some(op) = Op::from_u32(first & 0xffff) else { continue };
            instructions.push((op, operands));
            let is_in = |from: Op, to: Op| (from as u32..=to as u32).contains(&(op as u32));
            match operands {
                [id, rest @ ..] if is_in(Op::TypeVoid, Op::TypePointer) => {
                    definitions.insert(*id, (op, rest))
                }
                [_, id, rest @ ..] if is_in(Op::ConstantTrue, Op::SpecConstantOp) => {
                    definitions.insert(*id, (op, rest))
                }
                _ => None,
            };
        }
        Some(Self { instructions, definitions })
    }

    fn all(&self, wanted: Op) -> impl Iterator<Item = &'a [u32]> {
        self.instructions.iter().filter(move |(op, _)| *op == wanted).map(|(_, operands)| *operands)
    }

    fn decoration(&self, id: u32, decoration: Decoration) -> Option<u32> {
        let found = self.all(Op::Decorate).find(|at| at.starts_with(&[id, decoration as u32]));
        found?.get(2).copied()
    }

    fn constant(&self, id: u32) -> Option<u32> {
        match self.definitions.get(&id)? {
            (Op::Constant | Op::SpecConstant, [value, ..]) => Some(*value),
            _ => None,
        }
    }

    /// The built-in constant overrides either execution mode.
    fn sides(&self) -> Option<[Side; 3]> {
        let built_in = [Decoration::BuiltIn as u32, BuiltIn::WorkgroupSize as u32];
        let built_in = self.all(Op::Decorate).find(|at| at.get(1..) == Some(&built_in));
        let mode = |op, mode: ExecutionMode| {
            self.all(op).find(|at| at.get(1) == Some(&(mode as u32)))?.get(2..)
        };
        let ids = built_in.and_then(|at| Some(self.definitions.get(&at[0])?.1));
        let side = |id: &u32| {
            Some(Side { size: self.constant(*id)?, id: self.decoration(*id, Decoration::SpecId) })
        };
        let sides: Vec<Side> =
            match ids.or_else(|| mode(Op::ExecutionModeId, ExecutionMode::LocalSizeId)) {
                Some(ids) => ids.iter().map(side).collect::<Option<_>>()?,
                None => {
                    let sizes = mode(Op::ExecutionMode, ExecutionMode::LocalSize)?;
                    sizes.iter().map(|size| Side { size: *size, id: None }).collect()
                }
            };
        sides.try_into().ok()
    }

    fn push_constants(&self, member: u32) -> Vec<ParameterKind> {
        let kind = |id| match self.definitions.get(id) {
            Some((Op::TypeInt, [32, ..])) => ParameterKind::Word,
            Some((Op::TypeFloat, [32, ..])) => ParameterKind::Float,
            _ => ParameterKind::Other,
        };
        match self.definitions.get(&member) {
            Some((Op::TypeVector, [part, count @ ..=4])) => vec![kind(part); *count as usize],
            _ => vec![kind(&member)],
        }
    }

    /// Without padding. An array whose length is yet to be specialised counts as a small one.
    fn size(&self, id: u32, depth: u32, known: &mut HashMap<u32, u64>) -> u64 {
        if let Some(size) = known.get(&id) {
            return *size;
        }
        let mut inner = |id: &u32| self.size(*id, depth + 1, known);
        let size = match self.definitions.get(&id).filter(|_| depth < MAX_TYPE_DEPTH) {
            Some((Op::TypeInt | Op::TypeFloat, [bits, ..])) => u64::from(bits / 8),
            Some((Op::TypeVector | Op::TypeMatrix, [part, count])) => {
                inner(part).saturating_mul((*count).into())
            }
            Some((Op::TypeArray, [part, length])) => {
                let is_fixed = matches!(self.definitions.get(length), Some((Op::Constant, _)));
                let length = self.constant(*length).filter(|_| is_fixed).unwrap_or(4);
                inner(part).saturating_mul(length.into())
            }
            Some((Op::TypeStruct, members)) => {
                members.iter().map(inner).fold(0, u64::saturating_add)
            }
            _ => 4,
        };
        known.insert(id, size);
        size
    }
}
