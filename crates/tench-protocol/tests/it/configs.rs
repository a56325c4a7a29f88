use tench::Code;
use tench_protocol::messages::{
    BatchingParameters, ModelServerConfig, MonitoringConfig, SslConfig,
};
use tench_protocol::{parse_config, read_config};

use crate::assert_fails;

#[test]
fn a_model_config_parses_with_the_fields_that_tench_ignores() {
    let config: ModelServerConfig = parse_config(
        br#"model_config_list: {
          config: {
            name: 'a', base_path: "/models/" "a", model_type: TENSORFLOW  # the old spelling
            model_version_policy { specific { versions: [1, 2] versions: 5 } }
            version_labels { key: "stable" value: 2 }
            logging_config {
              log_collector_config { type: "tfrecord" filename_prefix: "/logs/a" }
              sampling_config { sampling_rate: .5 per_task_sampling_configs { dc: "x" } }
              custom_logging_config { [type.googleapis.com/my.Config] { level: 1 inner { on: true } } }
            }
          },
          config < name: "b" model_platform: "tensorflow" model_version_policy: { all: {} } >
        }"#,
    )
    .unwrap();
    let [a, b] = &config.model_config_list.unwrap().config[..] else { panic!("not two models") };
    assert_eq!(
        (a.base_path.as_str(), a.model_type, a.version_labels[0].value),
        ("/models/a", 1, 2)
    );
    assert_eq!(a.model_version_policy.clone().unwrap().specific.unwrap().versions, [1, 2, 5]);
    assert_eq!(a.logging_config.clone().unwrap().log_collector_config.unwrap().r#type, "tfrecord");
    assert!(b.model_version_policy.clone().unwrap().all.is_some());
}

#[test]
fn the_other_files_parse() {
    let text =
        b"max_batch_size { value: 64 } thread_pool_name { value: 'a' } allowed_batch_sizes: 8";
    let batching: BatchingParameters = parse_config(text).unwrap();
    assert_eq!(
        (batching.max_batch_size.unwrap().value, batching.allowed_batch_sizes),
        (64, vec![8])
    );
    let monitoring: MonitoringConfig = parse_config(b"prometheus_config { enable: true }").unwrap();
    assert!(monitoring.prometheus_config.unwrap().enable);
    assert_eq!(parse_config::<SslConfig>(br"server_key: 'a\nb'").unwrap().server_key, "a\nb");
}

#[test]
fn errors_name_the_file_the_line_and_the_field() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("models.config");
    assert_fails(read_config::<ModelServerConfig>(&path), Code::NotFound, "models.config");
    for (field, phrase) in [
        (
            "base_pth: 'a'",
            "models.config: line 2, column 10: expected one of the fields name, base_path",
        ),
        ("name: a", "a quoted string for 'name'"),
        ("model_type: ONNX", "TENSORFLOW, OTHER for 'model_type'"),
        ("model_version_policy { all { n: 1 } }", "has no fields"),
    ] {
        std::fs::write(&path, format!("model_config_list {{\nconfig {{ {field} }} }}")).unwrap();
        assert_fails(read_config::<ModelServerConfig>(&path), Code::InvalidArgument, phrase);
    }
}
