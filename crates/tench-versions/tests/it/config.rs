use std::fs;
use std::time::Duration;

use tench::Code;
use tench_protocol::messages::{ModelServerConfig, State};
use tench_protocol::parse_config;
use tench_versions::{Choice, Poll, Source};

use crate::support::*;

#[test]
fn each_policy_picks_its_versions() {
    let site = Site::with(&[1, 2, 9, 10]);
    let registry = site.serve("");
    let cases: [(&str, &[i64]); 6] = [
        ("latest { num_versions: 3 }", &[10, 9, 2]),
        ("specific { versions: 1 versions: 9 versions: 77 }", &[9, 1]),
        ("specific { versions: 77 }", &[9, 1]),
        ("latest {}", &[10]),
        ("all {}", &[10, 9, 2, 1]),
        ("", &[10]),
    ];
    for (policy, versions) in cases {
        registry.reload(&site.config(&format!("model_version_policy {{ {policy} }}"))).unwrap();
        assert_eq!(available(&registry), versions, "{policy}");
        assert_eq!(answer(&registry, Choice::Latest), Ok(versions[0] as f32));
    }
}

#[test]
fn an_invalid_config_is_refused_and_changes_nothing() {
    use Code::{InvalidArgument, Unimplemented};
    let site = Site::with(&[1]);
    let registry = site.serve("");
    let with = |fields: &str| format!("config {{ name: 'n' base_path: '/models/n' {fields} }}");
    let logging = |fields: &str| with(&format!("logging_config {{ {fields} }}"));
    let policy = |fields: &str| with(&format!("model_version_policy {{ {fields} }}"));
    let cases = [
        (with("").repeat(2), InvalidArgument, "'n' is in the config list multiple times"),
        ("config { base_path: '/a' }".into(), InvalidArgument, "has no name"),
        ("config { name: 'n' }".into(), InvalidArgument, "no base_path"),
        ("config { name: 'n' base_path: 'a/b' }".into(), InvalidArgument, "absolute"),
        ("config { name: 'n' base_path: 'gs://b/n' }".into(), Unimplemented, "gs://"),
        (with("model_platform: 'onnx'"), InvalidArgument, "'onnx'"),
        (with("model_type: OTHER"), InvalidArgument, "model_type"),
        (with("model_type: TENSORFLOW model_platform: 'tensorflow'"), InvalidArgument, "both"),
        (policy("latest { num_versions: -1 }"), InvalidArgument, "negative"),
        (policy("specific {}"), InvalidArgument, "no versions"),
        (policy("all {} latest {}"), InvalidArgument, "one of"),
        (logging("sampling_config { sampling_rate: 1.5 }"), InvalidArgument, "from 0 to 1"),
        (logging("sampling_config { sampling_rate: 1 }"), InvalidArgument, "filename_prefix"),
    ];
    for (entries, code, words) in cases {
        assert_fails(registry.reload(&config(&entries)), code, words);
        assert_fails(start(Source::Config(config(&entries)), settings()), code, words);
    }
    let custom = parse_config(b"custom_model_config {}").unwrap();
    assert_fails(registry.reload(&custom), Unimplemented, "custom_model_config");
    let empty = ModelServerConfig::default();
    assert_fails(registry.reload(&empty), Code::FailedPrecondition, "model_config_list");
    assert_fails(Source::single("m", "s3://b/m".as_ref(), None), Unimplemented, "s3://");
    assert_eq!(answer(&registry, Choice::Latest), Ok(1.0));
}

#[test]
fn a_reload_adds_and_removes_models() {
    let (site, other) = (Site::with(&[1]), Site::with(&[7]));
    let registry = site.serve("");
    let old_style = format!(
        "config {{ name: 'n' base_path: 'file://{}' model_type: TENSORFLOW }}",
        other.base().display()
    );
    registry.reload(&config(&(site.entry("m", "") + &old_style))).unwrap();
    assert_eq!((available(&registry), registry.counts().loads), (vec![1, 7], 2));

    registry.reload(&config(&old_style)).unwrap();
    assert_fails(answer(&registry, Choice::Latest), Code::NotFound, "Latest(m)");
    wait_for_state(&registry, 1, State::End);
    assert!(registry.is_ready());
    registry.reload(&site.config("")).unwrap();
    assert_eq!(available(&registry), [1]);
    registry.reload(&config("")).unwrap();
    assert!(registry.available().is_empty());
}

#[test]
fn a_new_model_that_cannot_load_is_reported_and_leaves_the_server_ready() {
    let (site, other) = (Site::with(&[1]), Site::with(&[]));
    let registry = site.serve("");
    let both = config(&(site.entry("m", "") + &other.entry("n", "")));
    assert_fails(registry.reload(&both), Code::Unavailable, "model 'n'");
    assert!(registry.is_ready());
    other.add(3);
    wait_for(|| available(&registry) == [1, 3]);
}

#[test]
fn a_changed_base_path_takes_over_once_it_works() {
    let (site, other) = (Site::with(&[1]), Site::with(&[]));
    let registry = site.serve("");
    registry.reload(&other.config("")).unwrap();
    assert_eq!(answer(&registry, Choice::Latest), Ok(1.0));
    other.add_with(1, |folder| write_model(folder, "Mul", 5.0, 4));
    wait_for(|| answer(&registry, Choice::Latest).unwrap() == 5.0);
}

#[test]
fn the_config_file_is_read_again_and_a_bad_one_keeps_the_old() {
    let site = Site::with(&[1, 2]);
    let path = site.path("models.config");
    let list = |fields| format!("model_config_list {{ {} }}", site.entry("m", fields));
    let source = |poll| Source::File { path: path.clone(), poll };
    assert_fails(start(source(Poll::Once), settings()), Code::NotFound, "models.config");
    fs::write(&path, "model_config_list { confg {} }").unwrap();
    assert_fails(start(source(Poll::Once), settings()), Code::InvalidArgument, "confg");

    fs::write(&path, list("")).unwrap();
    let once = start(source(Poll::Once), settings()).unwrap();
    let registry = start(source(Poll::Every(Duration::from_millis(1))), settings()).unwrap();
    for (version, bad) in (3..).zip(["", "model_config_list {", "model_config_list { config {} }"])
    {
        fs::write(&path, bad).unwrap();
        site.add(version);
        wait_for(|| available(&registry) == [version]);
    }
    // The label is refused until its version is there.
    let labelled = "model_version_policy { all {} } version_labels { key: 'new' value: 6 }";
    fs::write(&path, list(labelled)).unwrap();
    site.add(6);
    wait_for(|| available(&registry) == [6, 5, 4, 3, 2, 1]);
    assert_eq!(answer(&registry, Choice::Label("new")), Ok(6.0));
    wait_for(|| available(&once) == [6]);
}
