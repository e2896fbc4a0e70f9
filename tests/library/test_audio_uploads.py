"""Audio as people save it scores alike, and faulty audio is refused with its cause."""

import gzip
import io
import random
import tarfile
import tracemalloc
import zipfile
from contextlib import suppress

import numpy as np
import pytest
import soxr

from evaluator.limits import Limits
from evaluator.messages import Refusal
from evaluator.readers.audio import ListedFile, check_listing
from evaluator.readers.manifest import read_test_set
from evaluator.scoring import score
from tests.support.audio import encoded, output_files, write_audio_set, write_files
from tests.support.data import write_manifest
from tests.support.formats import MACOS_LITTER, tarred, zipped
from tests.support.mixtures import RATE, Clip

# Whole periods of two tones are orthogonal, so the SI-SNR is the ratio of their powers: 20 dB.
TIME = np.arange(RATE) / RATE
TARGET, HUM = (np.sin(2 * np.pi * hertz * TIME) / 2 for hertz in (200, 310))
OUTPUT = TARGET + HUM / 10
GOOD = output_files([OUTPUT, OUTPUT])


@pytest.fixture
def test_set(tmp_path):
    return write_audio_set(tmp_path / "set", [Clip("s", "", TARGET, (TARGET + HUM) / 2, OUTPUT)] * 2)


@pytest.fixture
def run(tmp_path, test_set):
    def scored(upload, jobs=1, **limits):
        path = tmp_path / "upload"
        write_files(path, upload) if isinstance(upload, dict) else path.write_bytes(upload)
        return score("realssa-sim", test_set, path, metrics=["si_snri"], jobs=jobs, limits=Limits(**limits))

    return scored


def refusal(run, upload, **options):
    with pytest.raises(Refusal) as caught:
        run(upload, **options)
    return caught.value.message


def tar_of(*entries):
    """Headers alone, which can claim any size."""
    return b"".join(entry.tobuf() for entry in entries) + bytes(1024)


def tar_entry(name, **fields):
    entry = tarfile.TarInfo(name)
    for key, value in fields.items():
        setattr(entry, key, value)
    return entry


@pytest.mark.parametrize(
    "pack",
    [
        dict,
        zipped,
        tarred,
        *(lambda files, mode=mode: tarred(files, mode) for mode in ("w", "w:bz2", "w:xz")),
    ],
)
def test_any_container_under_any_top_folder_beside_litter(run, pack):
    files = (
        {f"run 7/结果/{name}": data for name, data in GOOD.items()} | MACOS_LITTER | {"notes.txt": b"hello"}
    )
    report = run(pack(files), jobs=2)
    assert (report.metrics, report.notices) == ({"si_snri": pytest.approx(20)}, [])


@pytest.mark.parametrize(
    ("name", "content", "tolerance"),
    [
        *(
            ("u1.wav", encoded(OUTPUT, subtype=subtype), 1e-3)
            for subtype in ("PCM_16", "PCM_24", "PCM_32", "DOUBLE")
        ),
        ("u1.wav", encoded(OUTPUT, subtype="PCM_U8"), 0.05),
        ("U1.FLAC", encoded(OUTPUT, subtype="PCM_24", format_="FLAC"), 1e-3),
        ("u1.wav", encoded(OUTPUT, format_="WAVEX"), 1e-3),
        ("u1.wav", encoded(np.stack([OUTPUT, OUTPUT], axis=1)), 1e-3),
        ("u1.wav", encoded(OUTPUT * 32768), 1e-3),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_any_sample_format(run, name, content, tolerance):
    assert run({"u0.wav": GOOD["u0.wav"], name: content}).metrics["si_snri"] == pytest.approx(
        20, abs=tolerance
    )


@pytest.mark.parametrize("rate", [8000, 44_100, 48_000])
def test_another_rate_is_resampled_with_a_notice(run, rate):
    report = run(output_files([soxr.resample(OUTPUT, RATE, rate)] * 2, rate=rate))
    assert report.metrics["si_snri"] == pytest.approx(20, abs=0.01)
    assert [notice.code for notice in report.notices] == ["resampled"]


def test_a_tenth_of_a_second_is_cut_or_padded_at_the_end(run):
    report = run(output_files([np.r_[OUTPUT, np.ones(1600)], OUTPUT[:-1600]]))
    # With a tenth gone, 0.81 of the target's power is kept, and 0.09 + 0.009 is error.
    assert report.metrics["si_snri"] == pytest.approx((20 + 10 * np.log10(0.81 / 0.099)) / 2, abs=1e-3)
    assert [str(notice) for notice in report.notices] == [
        "Files up to 0.1 s too short or long were padded or cut at the end (2)."
    ]


def flipped(data, place):
    return data[:place] + bytes([data[place] ^ 0xFF]) + data[place + 1 :]


def flac_without_length():
    data = encoded(OUTPUT, subtype="PCM_16", format_="FLAC")
    return data[:22] + bytes(4) + data[26:]


FAULTS = {
    "left out": ({"u0.wav": GOOD["u0.wav"]}, "missing_ids"),
    "twice": (GOOD | {"again/u1.flac": GOOD["u0.wav"]}, "repeated_ids"),
    "mp3s": ({"u0.mp3": b"x", "u1.mp3": b"x"}, "no_audio"),
    "a sample too long": (output_files([OUTPUT, np.r_[OUTPUT, np.zeros(1601)]]), "wrong_length"),
    "a sample too short": (output_files([OUTPUT, OUTPUT[:-1601]]), "wrong_length"),
    "no samples": (output_files([OUTPUT, OUTPUT[:0]]), "wrong_length"),
    "cut off": (GOOD | {"u1.wav": GOOD["u1.wav"][:20_000]}, "wrong_length"),
    "an hour of FLAC": (
        GOOD | {"u1.wav": encoded(np.zeros(3600 * 2000, "int16"), 2000, "PCM_16", "FLAC")},
        "wrong_length",
    ),
    "axes swapped": (output_files([OUTPUT, OUTPUT[None, :1000]]), "unusual_audio"),
    "two channels": (output_files([OUTPUT, np.stack([OUTPUT, HUM], axis=1)]), "channels_differ"),
    "NaN": (output_files([OUTPUT, np.r_[OUTPUT[1:], np.nan]]), "not_finite"),
    "infinity": (output_files([OUTPUT, np.r_[np.inf, OUTPUT[1:]]]), "not_finite"),
    "overflow": (output_files([OUTPUT, OUTPUT * 1e308], subtype="DOUBLE"), "not_finite"),
    "piped FLAC": (GOOD | {"u1.wav": flac_without_length()}, "unreadable_audio"),
    "not audio": (GOOD | {"u1.wav": b"text"}, "unreadable_audio"),
    "cut FLAC": (
        GOOD | {"u1.wav": encoded(OUTPUT, subtype="PCM_16", format_="FLAC")[:3000]},
        "unreadable_audio",
    ),
    "empty": (b"", "empty_file"),
    "one file": (GOOD["u0.wav"], "not_an_archive"),
    "cut zip": (zipped(GOOD)[:-30], "unreadable"),
    "flipped bit": (flipped(zipped(GOOD), 200), "unreadable"),
    "cut tar": (tarred(GOOD, "w")[:100_000], "unreadable"),
    "cut tar.gz": (tarred(GOOD)[:-100], "unreadable"),
    "tar.gz's checksum": (flipped(tarred(GOOD), -6), "unreadable"),
    "path upwards": (zipped(GOOD | {"../u2.wav": b""}), "unsafe_path"),
    "drive": (zipped(GOOD | {"C:\\u2.wav": b""}), "unsafe_path"),
    "link": (tar_of(tar_entry("u0.wav", type=tarfile.SYMTYPE, linkname="target-0.wav")), "unsafe_path"),
    "300 MB of nothing": (gzip.compress(tar_of(tar_entry("u0.wav", size=300 * 2**20))), "too_large"),
    "one file, gzipped": (gzip.compress(GOOD["u0.wav"]), "not_an_archive"),
    "tar.gz of litter": (tarred(MACOS_LITTER), "no_audio"),
    "50 GB": (gzip.compress(tar_of(tar_entry("u0.wav", size=50 * 2**30))), "too_large"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_has_its_code_also_from_a_process_of_the_pool(run, fault):
    upload, code = FAULTS[fault]
    assert refusal(run, upload, jobs=2).code == code


def swollen_zip():
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("u0.wav", GOOD["u0.wav"])
        archive.writestr("u1.wav", GOOD["u1.wav"] + bytes(50_000_000))
    return out.getvalue()


def swollen_header():
    return gzip.compress(tar_entry("x", type=tarfile.XHDTYPE, size=50_000_000).tobuf() + bytes(50_000_000), 1)


@pytest.mark.parametrize(
    ("build", "limits", "code"),
    [
        (swollen_zip, {}, "wrong_length"),
        (swollen_zip, {"unpacked_mb": 10}, "too_large"),
        (swollen_header, {}, "unreadable"),
        (lambda: zipped({f"{n}.wav": b"" for n in range(20_000)}), {"archive_files": 100}, "too_many_files"),
        (lambda: bytes(2**20 + 1), {"audio_mb": 1}, "too_large"),
    ],
)
def test_what_is_past_a_limit_is_refused_without_being_loaded(run, build, limits, code):
    upload = build()
    refusal(run, b"")
    tracemalloc.start()
    try:
        assert refusal(run, upload, **limits).code == code
        assert tracemalloc.get_traced_memory()[1] < 8_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("pack", [zipped, tarred, lambda files: tarred(files, "w")])
@pytest.mark.parametrize("format_", ["WAV", "FLAC"])
def test_damaged_archives_and_headers_are_scored_or_refused(run, pack, format_):
    rng, files = random.Random(format_), output_files([OUTPUT] * 2, subtype="PCM_16", format_=format_)
    for _ in range(25):
        archive = pack(files)
        outside = flipped(archive, rng.choice([rng.randrange(200), len(archive) - 1 - rng.randrange(200)]))
        for upload in (outside, pack(files | {"u1.wav": flipped(files["u1.wav"], rng.randrange(60))})):
            with suppress(Refusal):
                assert -80 <= run(upload).metrics["si_snri"] <= 80


@pytest.mark.parametrize("frames", [[RATE], [RATE, RATE + 5000], [RATE, RATE - 5]])
def test_a_listing_gets_the_answer_that_its_files_would(run, test_set, frames):
    def answer(ask):
        try:
            return list(map(str, ask()))
        except Refusal as refused:
            return str(refused)

    listing = [ListedFile(f"u{n}.wav", RATE, count) for n, count in enumerate(frames)]
    from_files = answer(lambda: run(output_files([np.resize(OUTPUT, count) for count in frames])).notices)
    assert from_files
    assert answer(lambda: check_listing(read_test_set(test_set), listing, "upload", Limits())) == from_files


def test_a_tar_from_chinese_windows(tmp_path):
    write_manifest(tmp_path, [{"id": "甲一", "target": "target.wav"}])
    undecoded = "甲一.wav".encode("gb18030").decode(errors="surrogateescape")
    write_files(
        tmp_path, {"target.wav": encoded(TARGET), "out.tar": tarred({undecoded: GOOD["u0.wav"]}, "w")}
    )
    assert score("realssa-sim", tmp_path, tmp_path / "out.tar", metrics=["si_snr"]).metrics == {
        "si_snr": pytest.approx(20)
    }
