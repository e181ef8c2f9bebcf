//! A campaign as JUnit XML: a test for each saved case and each cause of failure, or one for the runs if none failed.

use askama::Template;

use super::{CampaignReport, CaseResult, Ending, Failure};
use crate::check::Verdict;

#[derive(Template)]
#[template(path = "junit.xml", config = "src/report/askama.toml")]
pub(super) struct Suite<'a> {
    report: &'a CampaignReport,
    tests: Vec<Test<'a>>,
}

struct Test<'a> {
    name: String,
    /// An unknown verdict is an error, not a skip: it must not pass CI.
    verdict: Verdict,
    kind: &'a str,
    message: String,
    details: String,
}

impl<'a> Suite<'a> {
    pub(super) fn new(report: &'a CampaignReport) -> Self {
        let mut tests: Vec<_> = report.cases.iter().map(case).chain(report.failures.iter().map(failure)).collect();
        let explained = report.verdict == Verdict::Invalid && tests.iter().any(|test| test.verdict == Verdict::Invalid);
        let broke = report.ending == Ending::BenchFailed;
        if broke || !explained {
            let verdict = if broke { Verdict::Unknown } else { report.verdict };
            let (message, details) = (report.headline(), report.notes.join("\n"));
            tests.push(Test { name: "campaign".into(), verdict, kind: "campaign", message, details });
        }
        Suite { report, tests }
    }

    fn with(&self, verdict: Verdict) -> usize {
        self.tests.iter().filter(|test| test.verdict == verdict).count()
    }
}

fn case(case: &CaseResult) -> Test<'_> {
    Test {
        name: format!("case {}", case.case),
        verdict: case.verdict,
        kind: case.kind.as_deref().unwrap_or("case"),
        message: case.explanation.clone(),
        details: format!("{}\n{}", case.explanation, case.notes.join("\n")).trim().to_owned(),
    }
}

fn failure(failure: &Failure) -> Test<'_> {
    let Failure { explanation, replay, folder, .. } = failure;
    let (size, story) = (failure.size(), failure.story.join("\n"));
    Test {
        name: failure.title(),
        verdict: Verdict::Invalid,
        kind: &failure.kind,
        message: explanation.clone(),
        details: format!("{explanation}\n{size}\n\n{story}\n\nreplay: {replay}\nreport: {folder}/index.html"),
    }
}
