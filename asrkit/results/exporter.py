"""What each of `export`'s formats takes from an archive, and where it puts it."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

from asrkit.archive.files import atomic_folder
from asrkit.archive.reader import Archive
from asrkit.corpus import export, export_records
from asrkit.corpus.audio import wav_bytes
from asrkit.corpus.export_folders import MAX_VIDEO_START, FileStems, KaldiDirectory, append_to_ark
from asrkit.corpus.sources import SYNTHETIC_MARKER
from asrkit.errors import AsrkitError
from asrkit.evaluation.tokens import Tokenizer
from asrkit.language.lexicon import SILENCE
from asrkit.messages import counted, warn
from asrkit.parallel import ONE_WORKER, ordered_map
from asrkit.pipeline.run import Run
from asrkit.results.denoised import Denoiser
from asrkit.utterance import Utterance

_RENAMED = "renamed-ids"
_TIERS: tuple[str, ...] = ("aligned_words", "aligned_phones", "aligned_doubts", "words")


@dataclass
class Exporter:
    """A method for each format."""

    run: Run
    archive: Archive
    level: str | None
    transcripts: bool
    stream: str | None
    denoiser: Denoiser | None
    saw_oracle: bool = False

    def text(self) -> None:
        table = self._spoken_table()
        self.run.write_text(export.text_line(u.id, _words(u, table)) for u in self._read(table))

    def trn(self) -> None:
        """The tokens that `score` compares, so that sclite counts the same."""
        table = self._spoken_table()
        labels = self.archive.schema.streams.get(table or "words")
        tokens = Tokenizer(None if labels is None or labels.content == "word" else "phone")

        def line(utterance: Utterance) -> str:
            other = _words(utterance, "" if table else "words")
            text, _ = tokens.cased(" ".join(_words(utterance, table)), " ".join(other))
            return export.trn_line(utterance.id, tokens(text))

        self.run.write_text(map(line, self._read(table or "words")))

    def ctm(self) -> None:
        table = self._timed_table()
        tables = [table, "aligned_doubts"] if table == "aligned_words" else [table]
        self.run.write_text(export.ctm_lines(self._read(*tables), table))

    def nbest(self) -> None:
        utterances = self._read(self.archive.require("nbest"))
        self.run.write_text(chain.from_iterable(map(export.nbest_lines, utterances)))

    def measures(self) -> None:
        self.run.write_text(chain.from_iterable(map(export.measure_lines, self._read())))

    def csv(self) -> None:
        schema = self.archive.schema
        if self.level:
            table = self._timed_table()
            fields = ["id", *self._fields(table)]
            records = (
                r for u in self._read(table) for r in export_records.segment_records(u, table)
            )
        else:
            fields = list(export_records.UTTERANCE_FIELDS)
            if "words" in schema.streams:
                fields += ["hypothesis", *{"confidence"}.intersection(self._fields("words"))]
            fields += [name for name in schema.measures if name not in fields]
            records = (export_records.utterance_record(u) for u in self._read("words"))
        # Without a byte-order mark, Excel reads a file in a legacy code page.
        mark = ["\ufeff"] if self.run.output else []
        self.run.write_text(chain(mark, export_records.csv_lines(fields, records)))

    def json(self) -> None:
        tables = filter(self._fields, self.archive.schema.streams)
        self.run.write_text(export_records.json_lines(self._read(*tables)))

    def textgrid(self) -> None:
        streams = self.archive.schema.streams
        tables = [name for name in _TIERS if name in streams]
        if self.level or not tables:
            tables = [self._timed_table()]
        tiers = {name: f"{streams[name].content}s" for name in tables}
        if "words" in tiers and len(tiers) > 1:
            tiers["words"] = "hypothesis"

        def content(utterance: Utterance) -> bytes:
            held = {tiers[x]: utterance.streams[x] for x in tables if x in utterance.streams}
            return export.textgrid(utterance.seconds, held).encode()

        self._write_files(".TextGrid", self._read(*tables, needs=tables[:1]), content)

    def wav(self) -> None:
        rate = self._audio_rate()
        if "mask" in self.archive.schema.streams and not self.denoiser:
            warn(f"the mask in {self.archive.name} is not used: pass --denoise to apply it")
        utterances = self._read(needs=["audio"])
        self._write_files(".wav", utterances, lambda u: wav_bytes(u.streams["audio"], rate))

    def ark(self) -> None:
        self.run.check_output(binary=True)
        stream = self.archive.require(self.stream or "features")
        with self.run.output_file() as file:
            for utterance in self._read(needs=[stream]):
                append_to_ark(file, utterance.id, utterance.streams[stream])

    def kaldi(self) -> None:
        if self.run.output is None:
            raise AsrkitError(
                "a Kaldi data directory cannot go to standard output. Name a folder with -o."
            )
        streams = self.archive.schema.streams
        matrices = self.stream or ("features" if "features" in streams else None)
        needs = [self.archive.require(matrices)] if matrices else []
        rate = self._audio_rate() if self.denoiser or "audio" in streams or not matrices else 0
        video_rate = streams["video"].rate if "video" in streams else 0
        with self._folder(self.run.output) as folder:
            directory = KaldiDirectory(folder, self.run.output.resolve())
            for utterance in self._read("video", needs=[*needs, "audio"] if rate else needs):
                directory.add(utterance)
                if matrices:
                    directory.add_features(
                        utterance, utterance.streams[matrices], streams[matrices].rate
                    )
                if rate:
                    if utterance.video and abs(utterance.video_start) > MAX_VIDEO_START:
                        warn(f"left out the video of {utterance.id}, which starts within its file")
                    if utterance.video_spoiling:
                        raise AsrkitError(
                            f"the video of {utterance.id} is spoiled only as asrkit reads it, so "
                            "it cannot be exported. Export the archive from before `spoil-video`."
                        )
                    directory.add_recording(utterance, rate, video_rate)
            directory.write_tables()

    def _fields(self, stream: str) -> tuple[str, ...]:
        return self.archive.schema.streams[stream].dtype.names or ()

    def _audio_rate(self) -> int:
        if self.denoiser:
            return self.denoiser.rate
        return int(self.archive.schema.streams[self.archive.require("audio")].rate)

    def _timed_table(self) -> str:
        streams = self.archive.schema.streams
        if f"aligned_{self.level}s" in streams:
            return f"aligned_{self.level}s"
        if "words" in streams and self.level in (None, streams["words"].content):
            return "words"
        return self.archive.require(f"aligned_{self.level or 'word'}s")

    def _spoken_table(self) -> str:
        """The table to take labels from; empty for the transcripts."""
        if self.transcripts:
            return ""
        held = self.archive.schema.streams.keys() & {"words", f"aligned_{self.level}s"}
        if held or self.level not in (None, "word"):
            return self._timed_table()
        name = self.archive.name
        warn(f"{name} has no hypotheses, so these are its transcripts, where it has them")
        return ""

    def _read(self, *wanted: str, needs: Collection[str] = ()) -> Iterator[Utterance]:
        """The utterances with those streams that exist, leaving out any that lacks `needs`."""
        archive, denoiser = self.archive, self.denoiser
        reads = archive.schema.streams.keys() & {*wanted, *needs}
        used = [archive.schema.streams[name] for name in reads | ({"mask"} if denoiser else set())]
        self.saw_oracle = any(stream.front_end.uses_oracle for stream in used)

        workers = self.run.workers if denoiser else ONE_WORKER  # mere reading needs no more
        batches = ordered_map(
            partial((denoiser or archive).read, streams=reads), archive.batches(), workers
        )
        self.run.recount()
        # On an error the workers must end before the archive is closed.
        for utterance in chain.from_iterable(self.run.enter_context(closing(batches))):
            lacking = [name for name in needs if name not in utterance.streams]
            if lacking:
                utterance.pass_over(f"it is left out, since it has no {lacking[0]}")
            self.run.settle([utterance])
            if not lacking:
                yield utterance
        if needs:
            self.run.counts.require_some()

    @contextmanager
    def _folder(self, path: Path) -> Iterator[Path]:
        with atomic_folder(path) as folder:
            yield folder
            if self.archive.provenance.synthetic:
                (folder / SYNTHETIC_MARKER).write_text("This speech is synthetic.\n")

    def _write_files(
        self, suffix: str, utterances: Iterable[Utterance], content: Callable[[Utterance], bytes]
    ) -> None:
        """A folder with a file for each utterance; or one file, if -o is absent or names one."""
        output = self.run.output
        if output is None or output.suffix.lower() == suffix.lower():
            if len(self.archive) > 1:
                raise AsrkitError(
                    f"{self.archive.name} has {counted(len(self.archive), 'utterance')}, and a "
                    f"{suffix} file holds one. Name a folder with -o, or use `asrkit subset`."
                )
            is_wav = suffix == ".wav"
            self.run.check_output(binary=is_wav, is_recording=is_wav)
            with self.run.output_file(is_recording=is_wav) as file:
                file.writelines(map(content, utterances))
            return
        stems, renamed = FileStems(), []
        with self._folder(output) as folder:
            for utterance in utterances:
                stem = stems(utterance.id)
                (folder / f"{stem}{suffix}").write_bytes(content(utterance))
                if stem != utterance.id:
                    renamed.append(export.text_line(utterance.id, [f"{stem}{suffix}"]))
            if renamed:
                (folder / _RENAMED).write_text("".join(renamed), "utf-8", newline="\n")
        if renamed:
            warn(f"{counted(len(renamed), 'id')} could not be a file name: see {output / _RENAMED}")


def _words(utterance: Utterance, table: str) -> list[str]:
    if not table:
        return utterance.text.split()
    return [row["label"] for row in utterance.streams.get(table, ()) if row["label"] != SILENCE]
