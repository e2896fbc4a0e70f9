"""Writes hypotheses as each toolkit does. A writer takes id → hypothesis, and gives a name and bytes."""

import csv
import gzip
import io
import json
import tarfile
import zipfile

import pandas as pd

DECOY = "the reference must never be scored"


def lines(name, template, encoding="utf-8", end="\n", top=""):
    def write(hypotheses):
        body = (template.format(id=id_, text=text, row=n) for n, (id_, text) in enumerate(hypotheses.items()))
        return name, (top + "".join(line.rstrip(" ") + end for line in body)).encode(encoding)

    return write


def table(row, top=(), encoding="utf-8", **dialect):
    def write(hypotheses):
        out = io.StringIO()
        csv.writer(out, **dialect).writerows([*top, *(row(id_, text) for id_, text in hypotheses.items())])
        return "hyp.csv", out.getvalue().encode(encoding)

    return write


def frame(name, save, columns=("id", "hypothesis")):
    def write(hypotheses):
        out = io.BytesIO()
        save(pd.DataFrame(list(hypotheses.items()), columns=columns), out)
        return name, out.getvalue()

    return write


def document(build, **options):
    return lambda hypotheses: ("hyp.json", json.dumps(build(hypotheses), **options).encode())


def json_lines(record):
    def write(hypotheses):
        records = (json.dumps(record(id_, text), ensure_ascii=False) for id_, text in hypotheses.items())
        return "hyp.jsonl", "\n".join(records).encode()

    return write


def zipped(files):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, content in files.items():
            archive.writestr(path, content)
    return out.getvalue()


def tarred(files, mode="w:gz"):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode=mode) as archive:
        for path, content in files.items():
            entry = tarfile.TarInfo(path)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return out.getvalue()


def whisper_files(hypotheses, *suffixes):
    def content(text, suffix):
        if suffix == "json":
            return json.dumps({"text": f" {text}", "segments": [{"id": 0, "text": text}], "language": "en"})
        return text + "\n" if suffix == "txt" else f"1\n00:00:00,000 --> 00:00:01,000\n{text}\n"

    return {f"out/{id_}.{s}": content(text, s).encode() for id_, text in hypotheses.items() for s in suffixes}


def pair(id_, text):
    return id_, text


MACOS_LITTER = {"__MACOSX/out/._a.txt": b"\x00\x05\x16\x07", "out/.DS_Store": b"\x00\x00\x00\x01Bud1"}
KALDI = lines("text", "{id} {text}")

FORMATS = {
    "kaldi": KALDI,
    "kaldi-tab": lines("text", "{id}\t{text}"),
    "kaldi-aligned": lines("hyp.txt", "  {id}     {text}"),
    "kaldi-crlf": lines("hyp.txt", "{id} {text}", end="\r\n"),
    "kaldi-cr-and-empty-rows": lines("hyp.txt", "{id} {text}", end="\r \r"),
    "kaldi-bom": lines("hyp.txt", "{id} {text}", "utf-8-sig"),
    "kaldi-utf-16": lines("hyp.txt", "{id} {text}", "utf-16", "\r\n"),
    "kaldi-gb18030": lines("hyp.txt", "{id} {text}。", "gb18030"),
    "kaldi-paths": lines("hyp.txt", "/data/test/{id}.WAV {text}"),
    "kaldi-gzip": lambda hypotheses: ("text.gz", gzip.compress(KALDI(hypotheses)[1])),
    "colon": lines("hyp.txt", "{id}: {text}"),
    "chinese-comma": lines("hyp.txt", "{id}，{text}"),
    "sclite": lines("hyp.trn", "{text} ({id})"),
    "sclite-tab": lines("hyp.trn", "{text}\t({id})"),
    "sclite-speaker": lines("hyp.trn", "{text} (spk-7-{id})"),
    "sclite-speaker-tab": lines("hyp.trn", "{text}\t(1688-{id})"),
    "csv": table(pair, [("id", "text")]),
    "csv-headerless": table(pair),
    "csv-unknown-header": table(pair, [("Clip", "What we heard")]),
    "csv-quoted": table(pair, [("UTT_ID ", "Prediction")], quoting=csv.QUOTE_ALL),
    "csv-excel": table(pair, [("Results of run 7",), (), ("ID", "Hypothesis")], "utf-8-sig", delimiter=";"),
    "csv-reversed": table(lambda id_, text: (text, f"C:\\wavs\\{id_}.mp4"), [("hyp", "file")], delimiter=";"),
    "csv-beside-reference": table(lambda id_, text: (id_, DECOY, text, 0.5), [("id", "ref", "hyp", "score")]),
    "csv-text-is-reference": table(lambda id_, text: (id_, DECOY, text), [("id", "text", "prediction")]),
    "csv-model-output": table(lambda id_, text: (id_, DECOY, text), [("id", "reference", "model_output")]),
    "csv-unquoted-commas": lines("hyp.csv", "{id},{text}, , .", top="id,text\n"),
    "tsv-stray-quote": lines("hyp.tsv", '{id}\t"{text}', top="id\ttext\n"),
    "pipes": lines("hyp.txt", "{id}|{text}"),
    "pandas-csv": frame("hyp.csv", lambda df, out: df.to_csv(out)),
    "pandas-csv-headerless": frame("hyp.csv", lambda df, out: df.to_csv(out, header=False)),
    "pandas-tsv-utf-16": frame("hyp.tsv", lambda df, out: df.to_csv(out, sep="\t", encoding="utf-16")),
    "pandas-id-as-index": frame("hyp.csv", lambda df, out: df.set_index("id").rename_axis(None).to_csv(out)),
    "pandas-json": frame("hyp.json", lambda df, out: df.to_json(out)),
    "xlsx": frame("hyp.xlsx", lambda df, out: df.to_excel(out, index=False)),
    "xlsx-headerless": frame("hyp.xlsx", lambda df, out: df.to_excel(out, header=False)),
    "xlsx-offset": frame("hyp.xlsx", lambda df, out: df.to_excel(out, startrow=2, startcol=1)),
    "nemo": json_lines(
        lambda id_, text: {
            "audio_filepath": f"/a/{id_}.flac",
            "duration": 1.5,
            "text": DECOY,
            "pred_text": text,
        }
    ),
    "av-hubert": document(lambda h: {"utt_id": list(h), "ref": [DECOY] * len(h), "hypo": list(h.values())}),
    "pandas-json-split": frame("hyp.json", lambda df, out: df.to_json(out, orient="split")),
    "pandas-json-index": frame("hyp.json", lambda df, out: df.to_json(out, orient="index")),
    "json-beside-settings": document(lambda h: {"settings": {"beam": 5}, "predictions": h}),
    "json-object": document(dict, indent=2),
    "json-object-of-records": document(lambda h: {id_: {"text": text} for id_, text in h.items()}),
    "json-records": document(lambda h: [{"id": id_, "text": text} for id_, text in h.items()]),
    "json-wrapped": document(
        lambda h: {"model": "m", "results": [{"key": i, "hyp": t} for i, t in h.items()]}
    ),
    "json-pairs": document(lambda h: list(h.items())),
    "json-lines": json_lines(lambda id_, text: {"id": id_, "speaker": "s", "text": text}),
    "json-lines-of-one-pair": json_lines(lambda id_, text: {id_: text}),
    "whisper-txt": lambda h: ("out.zip", zipped(whisper_files(h, "txt") | MACOS_LITTER)),
    "whisper-json": lambda h: ("out.tar.gz", tarred(whisper_files(h, "json"))),
    "whisper-all": lambda h: ("out.zip", zipped(whisper_files(h, "txt", "json", "srt"))),
    "zip-of-one-file": lambda h: ("out.zip", zipped({"run/text": KALDI(h)[1]} | MACOS_LITTER)),
}
