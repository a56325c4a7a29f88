#![cfg(unix)]

use std::fs::{self, File, FileTimes};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tench_cache::{Appender, Blob, Kind, Mount, Reading, Stamp, Store, Usage};
use tench_codec::{Digest, Raw};

const ROOMY: u64 = 1 << 30;

fn key(name: &str) -> Digest {
    Digest::of(name)
}

fn noise(len: usize) -> Vec<u8> {
    (0..len as u32).map(|at| (at.wrapping_mul(2_654_435_761) >> 24) as u8).collect()
}

fn put(store: &Store, name: &str, len: usize) {
    store.write(Kind::Program, key(name), &Raw(noise(len)));
}

fn has(store: &Store, name: &str) -> bool {
    store.read::<Raw>(Kind::Program, key(name)).is_some()
}

fn put_parts(store: &Store, name: &str, sizes: &[usize]) -> Option<Vec<Blob>> {
    let file = Appender::new(store.draft(sizes.iter().sum())?)?;
    let parts = sizes.iter().map(|&len| file.append(&noise(len))).collect::<Option<_>>()?;
    file.commit((Kind::Weights, key(name)), &7u32, parts)
}

fn parts(store: &Store, name: &str) -> Option<Vec<Blob>> {
    Some(store.map::<u32>(Kind::Weights, key(name), Reading::Whole)?.1)
}

fn files(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn opened_for_damage(path: &Path) -> File {
    fs::set_permissions(path, fs::Permissions::from_mode(0o600)).unwrap();
    File::options().read(true).write(true).open(path).unwrap()
}

#[test]
fn the_least_recently_used_entry_makes_room() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::new(folder.path(), 25_000, false);
    put(&store, "a", 10_000);
    put(&store, "b", 10_000);
    assert!(has(&store, "a"));
    put(&store, "c", 10_000);
    assert_eq!(["a", "b", "c"].map(|name| has(&store, name)), [true, false, true]);

    put(&store, "too large", 25_000);
    assert_eq!(["a", "c", "too large"].map(|name| has(&store, name)), [true, true, false]);
    let Usage { files: count, bytes } = store.usage().unwrap();
    assert!(count == 2 && (20_000..21_000).contains(&bytes), "{count} files, {bytes} bytes");
    assert_eq!(files(folder.path()).len(), 2);
}

#[test]
fn a_model_does_not_evict_what_it_has_mapped() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::new(folder.path(), 150_000, false);
    let first = put_parts(&store, "first", &[100_000]);
    assert!(put_parts(&store, "second", &[100_000]).is_none());
    drop(first);
    assert!(put_parts(&store, "second", &[100_000]).is_some() && parts(&store, "first").is_none());
}

#[test]
fn parts_are_aligned_and_outlive_their_file() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::new(&folder.path().join("new/er"), ROOMY, false);
    let sizes = [5, 0, (4 << 20) + 3, 1 << 20, 77];
    let (written, found) = (put_parts(&store, "w", &sizes).unwrap(), parts(&store, "w").unwrap());
    assert_eq!(store.clear().unwrap().files, 1);
    assert!(parts(&store, "w").is_none());
    for (blob, &len) in written.iter().zip(&sizes).chain(found.iter().zip(&sizes)) {
        blob.release();
        assert!(blob.as_ref() == noise(len) && blob.as_ref().as_ptr().addr() % 64 == 0);
    }
}

#[test]
fn any_damage_is_a_miss_until_the_entry_is_written_again() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::new(folder.path(), ROOMY, false);
    let damages: [fn(&File, u64); 6] = [
        |file, _| file.write_all_at(&[2], 0).unwrap(),
        |file, _| file.write_all_at(&[0xff; 8], 32).unwrap(),
        |file, len| file.write_all_at(b"junk", len / 2).unwrap(),
        |file, len| file.write_all_at(b"junk", len - 4).unwrap(),
        |file, len| file.set_len(len / 2).unwrap(),
        |file, _| file.set_len(0).unwrap(),
    ];
    for damage in damages {
        put_parts(&store, "w", &[100_000]).unwrap();
        assert!(parts(&store, "w").is_some());
        let file = opened_for_damage(&files(folder.path())[0]);
        damage(&file, file.metadata().unwrap().len());
        assert!(parts(&store, "w").is_none());
    }
}

#[test]
fn a_copied_folder_is_checked_and_used() {
    let [first, second] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    put_parts(&Store::new(first.path(), ROOMY, false), "w", &[100_000]).unwrap();
    let file = &files(first.path())[0];
    fs::copy(file, second.path().join(file.file_name().unwrap())).unwrap();
    let found = parts(&Store::new(second.path(), ROOMY, true), "w").unwrap();
    assert!(found[0].as_ref() == noise(100_000));
}

#[test]
fn entries_are_private_and_no_others_are_trusted() {
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("cache");
    let store = Store::new(&folder, ROOMY, false);
    put(&store, "a", 10);
    let file = &files(&folder)[0];
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!([mode(&folder), mode(file)], [0o700, 0o400]);
    fs::set_permissions(file, fs::Permissions::from_mode(0o666)).unwrap();
    assert!(!has(&store, "a"));
}

#[test]
fn an_entry_under_another_name_is_a_miss() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::new(folder.path(), ROOMY, false);
    put(&store, "a", 10);
    put(&store, "b", 20);
    let both = files(folder.path());
    fs::rename(&both[0], &both[1]).unwrap();
    assert!(!has(&store, "a") && !has(&store, "b"));
}

#[test]
fn only_its_own_files_and_dead_drafts_are_removed() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::new(folder.path(), 1_000, false);
    let [mine, dead] = ["my-notes.tench", &format!("draft-{}.tench", key("dead"))].map(|name| {
        let (path, long_ago) =
            (folder.path().join(name), SystemTime::now() - Duration::from_secs(60));
        fs::write(&path, noise(5_000)).unwrap();
        File::open(&path).unwrap().set_times(FileTimes::new().set_accessed(long_ago)).unwrap();
        path
    });
    put(&store, "a", 10);
    assert!(has(&store, "a") && !dead.exists());
    store.clear().unwrap();
    assert_eq!(files(folder.path()), [mine]);
}

#[test]
fn a_folder_that_cannot_be_written_keeps_nothing() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("file"), "").unwrap();
    let under_a_file = Store::new(&folder.path().join("file/cache"), ROOMY, false);
    for store in [under_a_file, Store::new(folder.path(), ROOMY, true)] {
        put(&store, "a", 10);
        assert!(!has(&store, "a") && put_parts(&store, "w", &[10]).is_none());
    }
    assert_eq!(files(folder.path()).len(), 1);
}

#[test]
fn racing_writers_and_clearers_leave_readers_whole_entries() {
    let folder = tempfile::tempdir().unwrap();
    let expected = noise(70_000);
    let work = |number: usize| {
        let store = Store::new(folder.path(), 200_000, false);
        for round in 0..20 {
            let name = ["a", "b", "c"][(number + round) % 3];
            let found = parts(&store, name).or_else(|| put_parts(&store, name, &[70_000]));
            if round % 7 == number {
                store.clear().unwrap();
            }
            assert!(found.is_none_or(|blobs| blobs[0].as_ref() == expected));
        }
    };
    std::thread::scope(|scope| (0..4).for_each(|number| drop(scope.spawn(move || work(number)))));
    let is_draft =
        |file: &PathBuf| file.file_name().unwrap().to_str().unwrap().starts_with("draft");
    assert!(!files(folder.path()).iter().any(is_draft));
}

#[test]
fn a_stamp_changes_even_if_size_and_time_are_put_back() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("shard");
    fs::write(&path, "one").unwrap();
    let (before, modified) =
        (Stamp::of(&path).unwrap(), path.metadata().unwrap().modified().unwrap());
    while !before.is_settled() {
        std::thread::sleep(Duration::from_millis(10));
    }
    assert_eq!(Stamp::of(&path).as_ref(), Some(&before));
    fs::write(&path, "two").unwrap();
    File::open(&path).unwrap().set_modified(modified).unwrap();
    assert_ne!(Stamp::of(&path).unwrap(), before);
}

#[test]
fn the_deepest_and_latest_mount_holds_a_path() {
    let table = "/dev/vda / ext4 rw 0 0\n/dev/old /my\\040disk xfs rw 0 0\n\
                 /dev/new /my\\040disk xfs rw 0 0\ntmpfs /my tmpfs rw 0 0\n";
    let find = |table, path| Mount::find(table, Path::new(path)).map(|m| (m.point, m.device));
    assert_eq!(find(table, "/my disk/cache"), Some(("/my disk".into(), "/dev/new".into())));
    assert_eq!(find(table, "/mystery"), Some(("/".into(), "/dev/vda".into())));
    assert_eq!(find("", "/mystery"), None);
}
