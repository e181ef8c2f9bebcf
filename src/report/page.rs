//! What every page shares. A page's template extends `page.html`, which holds the styles and the page's script.

pub(super) const STYLE: &str = include_str!("assets/style.css");

/// Joins the named files of `assets/`, in order, into one script.
macro_rules! script {
    ($($name:literal),+) => {
        $crate::report::page::join_modules(&[
            $(include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/src/report/assets/", $name, ".js"))),+
        ])
    };
}
pub(super) use script;

/// A page is one file, so its modules become one: imports, each on one line, are dropped, and top-level names are shared.
pub(super) fn join_modules(modules: &[&str]) -> String {
    let lines = modules.iter().flat_map(|module| module.lines()).filter(|line| !line.starts_with("import "));
    lines.flat_map(|line| [line, "\n"]).collect()
}

pub(super) fn render(template: &impl askama::Template) -> Vec<u8> {
    let text = template.render().expect("templates only format values that cannot fail to");
    (text + "\n").into_bytes()
}

/// A row of a table with a bar, which is `percent` as long as the longest.
pub(super) struct Bar<'a> {
    pub(super) name: &'a str,
    pub(super) count: u64,
    pub(super) percent: f64,
}

/// Bars, longest first.
pub(super) fn bars<'a>(counts: impl IntoIterator<Item = (&'a String, &'a u64)>) -> Vec<Bar<'a>> {
    let mut bars: Vec<_> = counts.into_iter().map(|(name, &count)| Bar { name, count, percent: 0.0 }).collect();
    bars.sort_by_key(|bar| std::cmp::Reverse(bar.count));
    let longest = bars.first().map_or(1, |bar| bar.count.max(1));
    bars.iter_mut().for_each(|bar| bar.percent = (1000.0 * bar.count as f64 / longest as f64).ceil() / 10.0);
    bars
}
