//! The locks behind `tf.CriticalSection`, which keep concurrent calls apart.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::ThreadId;

use crate::Resource;
use crate::prelude::*;

pub(crate) const OPS: &[Op] = &[
    Op::constant("MutexV2", |cx| {
        let (container, name) = cx.resource_name()?;
        Ok(Some(cx.resources.handle(container, name, Arc::<Section>::default)))
    }),
    Op::host("MutexLock", enter).writes_scratch(),
    Op::host("ConsumeMutexLock", |cx| cx.outputs([])).writes_scratch(),
];

#[derive(Default)]
struct Section {
    holder: Mutex<Option<ThreadId>>,
    left: Condvar,
}

impl Section {
    fn holder(&self) -> MutexGuard<'_, Option<ThreadId>> {
        self.holder.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Resource for Arc<Section> {
    const KIND: &str = "mutex";
}

/// The section is held until this goes: after its last use, or when the call fails.
struct Pass(Arc<Section>);

impl Drop for Pass {
    fn drop(&mut self) {
        *self.0.holder() = None;
        self.0.left.notify_one();
    }
}

fn enter(cx: &mut Host) -> Result<Tensors> {
    let [handle] = cx.inputs()?;
    let (section, caller) = (Arc::<Section>::of(&handle)?, std::thread::current().id());
    let holder = section.holder();
    if *holder == Some(caller) {
        bail!(FailedPrecondition, "this call already holds the mutex, and would wait forever");
    }
    let free = section.left.wait_while(holder, |holder| holder.is_some());
    *free.unwrap_or_else(PoisonError::into_inner) = Some(caller);
    cx.outputs([Tensor::from_object(DType::Variant, Arc::new(Pass(section.clone())))])
}
