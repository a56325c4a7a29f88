use tench::Code;
use tench_protocol::messages::{Int64Value, ModelSpec};
use tench_versions::{Choice, Settings, Source};

use crate::support::*;

fn all_with(label: &str, version: i64) -> String {
    format!(
        "model_version_policy {{ all {{}} }} version_labels {{ key: '{label}' value: {version} }}"
    )
}

#[test]
fn a_label_may_only_name_an_available_version() {
    let site = Site::with(&[1, 2]);
    let at_start = start(Source::Config(site.config(&all_with("stable", 1))), settings());
    assert_fails(
        at_start,
        Code::FailedPrecondition,
        "--allow_version_labels_for_unavailable_models",
    );

    let registry = site.serve("model_version_policy { all {} }");
    for version in [1, 2] {
        registry.reload(&site.config(&all_with("stable", version))).unwrap();
        assert_eq!(answer(&registry, Choice::Label("stable")), Ok(version as f32));
    }
    let early = registry.reload(&site.config(&all_with("canary", 3)));
    assert_fails(early, Code::FailedPrecondition, "not currently available for inference");
    let status = registry.status("m", Choice::Label("stable")).unwrap().model_version_status;
    assert_eq!(Vec::from_iter(status.iter().map(|status| status.version)), [2]);
    let unknown = "Unrecognized servable version label: canary";
    assert_fails(answer(&registry, Choice::Label("canary")), Code::InvalidArgument, unknown);
}

#[test]
fn the_flag_allows_a_new_label_but_not_a_move() {
    let site = Site::with(&[1]);
    let settings = Settings { labels_unavailable_versions: true, ..settings() };
    let registry = site.start(&all_with("canary", 2), settings);
    registry.reload(&site.config(&all_with("canary", 2))).unwrap();
    assert_fails(answer(&registry, Choice::Label("canary")), Code::NotFound, "Specific(m, 2)");
    site.add(2);
    wait_for(|| answer(&registry, Choice::Label("canary")) == Ok(2.0));
    let moved = registry.reload(&site.config(&all_with("canary", 3)));
    assert_fails(moved, Code::FailedPrecondition, "load that version first");
}

#[test]
fn a_model_spec_names_a_version_or_a_label_or_neither() {
    let mut spec = ModelSpec::default();
    assert!(matches!(Choice::of(&spec), Choice::Latest));
    spec.version_label = Some("stable".into());
    assert!(matches!(Choice::of(&spec), Choice::Label("stable")));
    spec.version = Some(Int64Value { value: 0 });
    assert!(matches!(Choice::of(&spec), Choice::Version(0)));
}
