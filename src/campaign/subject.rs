//! A workload whose type is erased, and how a second copy of this binary finds it again.

use std::any::{TypeId, type_name};
use std::io;
use std::marker::PhantomData;
use std::sync::Mutex;

use super::{CampaignError, worker};
use crate::node::marks::Label;
use crate::real::{self, Place};
use crate::sim::Observed;
use crate::sim::case::Case;
use crate::sys::{self, OnStart};
use crate::workload::{Spec, Workload};

/// Names the workload that a process is a worker for.
pub(super) const WORKER_VARIABLE: &str = "RUCKUS_WORKER";

/// The module of every workload in this binary.
static MODULES: Mutex<Vec<&'static str>> = Mutex::new(Vec::new());

#[derive(Clone)]
pub(crate) struct Subject {
    pub spec: Spec,
    pub(super) id: String,
    module: &'static str,
    real: Option<Real>,
}

/// The workload on real processes.
#[derive(Clone, Copy)]
pub(crate) struct Real {
    pub serve: fn(Place) -> io::Result<()>,
    pub run: RealRun,
}

type RealRun = fn(&Spec, &Case, &dyn Fn() -> bool) -> io::Result<Option<Observed>>;

struct Entry<W>(PhantomData<W>);

impl<W: Workload> OnStart for Entry<W> {
    /// A worker never reaches `main`. So it needs nothing of the test harness, and has one thread and no used state.
    extern "C" fn on_start() {
        if std::env::var(WORKER_VARIABLE).is_ok_and(|wanted| wanted == id_of::<W>()) {
            worker::serve::<W>();
        }
        MODULES.lock().expect("never poisoned").push(module_of::<W>());
    }
}

fn id_of<W: 'static>() -> String {
    format!("{:?}", TypeId::of::<W>())
}

fn module_of<W>() -> &'static str {
    let name = type_name::<W>().split('<').next().unwrap_or_default();
    name.rsplit_once("::").map_or(name, |(module, _)| module)
}

impl Subject {
    pub fn of<W: Workload>() -> Self {
        sys::link_into_binary::<Entry<W>>();
        Subject { spec: W::spec(), id: id_of::<W>(), module: module_of::<W>(), real: None }
    }

    /// Only a command line can start real nodes, so only there is that code compiled for `W`.
    pub fn with_real<W: Workload>(self) -> Self {
        Subject { real: Some(Real { serve: real::serve::<W>, run: real::run::<W> }), ..self }
    }

    pub fn real(&self) -> Real {
        self.real.expect("only the command line has real runs")
    }

    pub fn named<'a>(subjects: &'a [Subject], name: &str) -> Result<&'a Subject, CampaignError> {
        let names = subjects.iter().map(|subject| subject.spec.name);
        subjects.iter().find(|subject| subject.spec.name == name).ok_or_else(|| unknown("workload", name, names))
    }

    /// The `sometimes!` labels in this binary, less those that stand in another workload's module.
    pub(super) fn labels(&self) -> Vec<&'static str> {
        let modules = MODULES.lock().expect("never poisoned");
        let is_ours = |label: &&Label| {
            let contains = |module: &&&str| {
                label.module.strip_prefix(**module).is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
            };
            modules.iter().filter(contains).max_by_key(|module| module.len()).is_none_or(|&owner| owner == self.module)
        };
        inventory::iter::<Label>.into_iter().filter(is_ours).map(|label| label.text).collect()
    }
}

pub(super) fn unknown<'a>(what: &str, name: &str, choices: impl IntoIterator<Item = &'a str>) -> CampaignError {
    let choices = choices.into_iter().collect::<Vec<_>>().join(", ");
    let advice = if choices.is_empty() { "there are none".to_owned() } else { format!("choose from {choices}") };
    CampaignError::BadInput(format!("there is no {what} {name:?}; {advice}"))
}
