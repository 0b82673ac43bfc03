"""The model's JSON file. Nothing read from one is trusted until it has been checked here.

Arrays are little-endian and in base64, which keeps every bit and is quick to write.
"""

import math
from dataclasses import is_dataclass
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, Struct

from flashctl import limits
from flashctl.errors import InvalidInput, LimitExceeded
from flashctl.table import UNKNOWN, Kind, Reading
from flashctl.zones import shifts_of
from flashd.data.classes import Class, class_name
from flashd.data.encoding import Encoding
from flashd.data.features import Calendar, Feature, suits
from flashd.losses.chosen import ChosenLoss
from flashd.losses.link import Link
from flashd.losses.loss import Scale
from flashd.model.contents import Contents, Formula, Output, Provenance, Source, Spread, Statement
from flashd.model.profile import EDGES, Profile, plain_values
from flashd.programs.literal import NOT_LITERAL
from flashd.programs.primitives import ARITY, CONSTANT, FIRST_DEFINED, VARIABLE
from flashd.programs.program import Programs

FORMAT, VERSION = "flash-model", 2


class _Header(Struct):
    format: str
    version: int


class _Programs(Struct, forbid_unknown_fields=True):
    sizes: list[Annotated[int, Meta(ge=1, lt=2**31)]]
    ops: bytes  # uint8, in postfix order
    leaves: bytes  # float64: each variable's number and each constant's value


class _Spread(Struct, forbid_unknown_fields=True):
    read: tuple[Annotated[int, Meta(ge=0)], ...]
    steps: _Programs
    errors: bytes


class _Score(Struct, forbid_unknown_fields=True):
    size: Annotated[int, Meta(ge=1, lt=2**31)]
    validation_rmse: Annotated[float, Meta(ge=0)]
    test_rmse: Annotated[float, Meta(ge=0)] | None
    errors: bytes  # float64, ascending
    spread: _Spread | None = None
    statement: Statement | None = None
    validation_loss: float | None = None
    test_loss: float | None = None


class _Output(Struct, forbid_unknown_fields=True, kw_only=True):
    steps: _Programs
    errors: bytes
    front: _Programs
    scores: list[_Score]
    # Version 1 has none of the rest.
    name: str | None = None
    link: Link = Link.IDENTITY
    loss: ChosenLoss = ChosenLoss()
    scale: Scale | None = None
    never_negative: bool = False
    spread: _Spread | None = None
    best: Annotated[int, Meta(ge=0)] | None = None
    serves_best: bool = False


class _File(_Output):
    """With the fields of its first output."""

    format: str
    version: int
    target: str
    columns: tuple[tuple[str, Kind], ...]
    notes: tuple[tuple[str, str], ...]
    features: tuple[Feature, ...]
    missing: tuple[str, ...] = ()
    # Version 1 has none of the rest.
    readings: dict[str, Reading] = {}
    contested: dict[str, tuple[str, ...]] = {}
    source: Source | None = None
    classes: tuple[Class, ...] = ()
    exposure: str | None = None
    more_outputs: list[_Output] = []
    provenance: Provenance | None = None
    profile: Profile | None = None


def write(model: Contents) -> bytes:
    first, *more = map(_packed_output, model.outputs)
    file = _File(
        format=FORMAT,
        version=VERSION,
        target=model.targets[0],
        columns=model.encoding.schema,
        notes=model.encoding.notes,
        features=model.encoding.features,
        missing=model.encoding.missing,
        readings=model.encoding.readings,
        contested=model.encoding.contested,
        source=model.source,
        classes=model.classes,
        exposure=model.exposure,
        more_outputs=more,
        provenance=model.provenance and _plain(model.provenance),
        profile=model.profile,
        **msgspec.structs.asdict(first),
    )
    return msgspec.json.encode(file)


def _packed_output(output: Output) -> _Output:
    scores = [
        _Score(
            int(formula.size),
            _finite(formula.validation_rmse),
            _finite_or_none(formula.test_rmse),
            _packed(formula.errors),
            _packed_spread(formula.spread),
            formula.statement,
            _finite_or_none(formula.validation_loss),
            _finite_or_none(formula.test_loss),
        )
        for formula in output.front
    ]
    return _Output(
        steps=_packed_programs(output.steps),
        errors=_packed(output.errors),
        front=_packed_programs(Programs.of(formula.program for formula in output.front)),
        scores=scores,
        name=output.name,
        link=output.link,
        loss=_plain(output.loss),
        scale=output.scale and _plain(output.scale),
        never_negative=bool(output.never_negative),
        spread=_packed_spread(output.spread),
        best=output.best,
        serves_best=output.serves_best,
    )


def read(text: bytes) -> Contents:
    try:
        header = msgspec.json.decode(text, type=_Header)
        _require(header.format == FORMAT, f"its format is not {FORMAT!r}")
        if not 1 <= header.version <= VERSION:
            raise InvalidInput(
                f"the model file has version {header.version}, and this Flash reads 1 to {VERSION}"
            )
        file = msgspec.json.decode(text, type=_File)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InvalidInput(f"not a Flash model file: {ascii(str(error))[1:-1][:200]}") from None

    _limit("columns", len(file.columns), limits.COLUMNS)
    _limit("features", len(file.features), limits.MODEL_FEATURES)
    _limit("characters that mean missing", len(",".join(file.missing)), limits.MISSING_CHARACTERS)
    packed, classes = [file, *file.more_outputs], file.classes
    _limit("outputs", len(packed), max(limits.CLASSES, limits.TARGETS))
    spreads = [each.spread for output in packed for each in (output, *output.scores)]  # type: ignore[attr-defined]
    programs = [*(p for o in packed for p in (o.steps, o.front)), *(s.steps for s in spreads if s)]
    _limit("steps", max(len(each.sizes) for each in programs), limits.MODEL_STEPS)
    _limit("nodes", sum(len(each.ops) for each in programs), limits.MODEL_NODES)
    encoding = _encoding(file)
    outputs = tuple(_output(each, file.target, len(file.features)) for each in packed)
    names, links = [each.name for each in outputs], {each.link for each in outputs}
    _require(len(set(names)) == len(names), "an output's name is repeated")
    if classes:
        own = list(map(class_name, classes))
        is_sound = names == own[len(own) == 2 :] and len(set(own)) == len(own) > 1
        _require(is_sound and links == {Link.LOGIT}, "its outputs are not those of its classes")
    if file.exposure is not None:
        is_free = file.exposure not in {feature.name for feature in file.features}
        is_sound = is_free and dict(file.columns).get(file.exposure) == Kind.NUMBER
        _require(is_sound and links == {Link.LOG}, "its exposure does not fit it")
    targets = (file.target,) if classes else tuple(names)
    if file.profile:
        _check_profile(file.profile, encoding, len(outputs))
    if file.provenance:
        named = (file.provenance.options.get(role) for role in ("weight", "sigma", "group"))
        _require(all(isinstance(each, str | None) for each in named), "an option is broken")
    return Contents(
        targets,
        encoding,
        outputs,
        classes=classes,
        exposure=file.exposure,
        source=file.source,
        provenance=file.provenance,
        profile=file.profile,
    )


def _check_profile(profile: Profile, encoding: Encoding, outputs: int) -> None:
    kinds, values = dict(encoding.schema), plain_values(encoding)
    is_sound = profile.rows > 0 and len(profile.predictions) in (0, outputs)
    is_sound &= len({each.name for each in profile.inputs}) == len(profile.inputs)
    for bins in profile.inputs:
        is_sound &= bins.name in values if bins.texts is None else kinds.get(bins.name) == Kind.TEXT
    for bins in (*profile.inputs, *profile.predictions):
        is_sound &= 0 < len(bins.edges) == len(bins.shares) - 1 <= EDGES
        is_sound &= bins.texts is None or len(bins.texts) + 1 == len(bins.edges)
        is_sound &= bins.texts is not None or len(bins.middles) == len(bins.shares)
        is_sound &= 0 <= bins.gaps <= 1
        is_sound &= len(bins.digests) % 4 == 0 and len(bins.loadings) <= EDGES
        is_sound &= min(bins.shares, default=-1) >= 0 and abs(sum(bins.shares) - 1) < 1e-3
    _require(is_sound, "its profile of the training rows is broken")


def _output(packed: _Output, target: str, features: int) -> Output:
    _require(len(packed.steps.sizes) > 0, "it has no steps")
    is_sound = packed.scale is None or (packed.scale.spread > 0 and packed.loss.link is packed.link)
    _require(is_sound, "its loss does not fit it")
    _require(len(packed.scores) == len(packed.front.sizes), "its front and scores differ in length")
    steps = _programs(packed.steps, features + np.arange(len(packed.steps.sizes)))
    programs = _programs(packed.front, np.full(len(packed.front.sizes), features)).each()
    front = tuple(
        Formula(
            program,
            score.size,
            score.validation_rmse,
            score.test_rmse,
            _errors(score.errors),
            _spread(score.spread, features),
            score.statement,
            score.validation_loss,
            score.test_loss,
        )
        for program, score in zip(programs, packed.scores, strict=True)
    )
    _require(
        packed.best is None or packed.best < len(front), "its best formula is not on its front"
    )
    if packed.serves_best:
        best = None if packed.best is None else front[packed.best].program
        is_same = (
            best and np.array_equal(best.ops, steps.ops) and np.array_equal(best.args, steps.args)
        )
        _require(is_same, "it does not serve the formula that it says")
    for formula in (each for each in front if each.statement or packed.link is not Link.IDENTITY):
        _require(
            not np.isin(formula.program.ops, NOT_LITERAL).any(), "a stated formula is not bare"
        )
    return Output(
        target if packed.name is None else packed.name,
        steps,
        front,
        _errors(packed.errors),
        link=packed.link,
        loss=packed.loss,
        scale=packed.scale,
        never_negative=packed.never_negative,
        spread=_spread(packed.spread, features),
        best=packed.best,
        serves_best=packed.serves_best,
    )


def _finite(error: float) -> float:
    return float(error if math.isfinite(error) else np.finfo(float).max)


def _plain(value: Any) -> Any:
    """As JSON can hold it: with Python's own numbers, all of them finite."""
    if isinstance(value, float | np.floating):
        return _finite(float(value))
    if isinstance(value, np.generic):
        return value.item()
    if is_dataclass(value):
        value = vars(value)
    if isinstance(value, dict):
        return {name: _plain(each) for name, each in value.items()}
    return list(map(_plain, value)) if isinstance(value, tuple) else value


def _finite_or_none(error: float | None) -> float | None:
    return None if error is None else _finite(error)


def _packed(numbers: np.ndarray) -> bytes:
    return np.asarray(numbers, "<f8").tobytes()


def _packed_programs(programs: Programs) -> _Programs:
    leaves = programs.args.take(np.flatnonzero(programs.ops <= CONSTANT))
    return _Programs(programs.sizes.tolist(), programs.ops.tobytes(), _packed(leaves))


def _packed_spread(spread: Spread | None) -> _Spread | None:
    if spread is None:
        return None
    return _Spread(spread.read, _packed_programs(spread.steps), _packed(spread.errors))


def _spread(packed: _Spread | None, features: int) -> Spread | None:
    if packed is None:
        return None
    read, count = packed.read, len(packed.steps.sizes)
    is_sound = count > 0 and list(read) == sorted(set(read)) and all(at < features for at in read)
    _require(is_sound, "an interval's scale is broken")
    return Spread(
        read, _programs(packed.steps, len(read) + 1 + np.arange(count)), _errors(packed.errors)
    )


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise InvalidInput(f"not a sound Flash model file: {problem}")


def _limit(what: str, count: int, most: int) -> None:
    if count > most:
        raise LimitExceeded(f"the model has {count:,} {what}, and the limit is {most:,}")


def _numbers(packed: bytes) -> np.ndarray:
    _require(len(packed) % 8 == 0, "an array is cut short")
    numbers = np.frombuffer(packed, "<f8").astype(np.float64)
    _require(np.isfinite(numbers).all(), "a number is not finite")
    return numbers


def _errors(packed: bytes) -> np.ndarray:
    errors = _numbers(packed)
    _require((errors >= 0).all() and (np.diff(errors) >= 0).all(), "its errors are out of order")
    return errors


def _programs(packed: _Programs, variables: np.ndarray) -> Programs:
    """Program i must leave one value on the stack, and read only the first `variables[i]`."""
    ops, sizes = np.frombuffer(packed.ops, np.uint8).copy(), np.array(packed.sizes, np.int64)
    _require(sizes.sum() == len(ops), "its programs' sizes do not add up")
    _require((ops < FIRST_DEFINED).all(), "a program uses an unknown function")
    starts = np.cumsum([0, *packed.sizes], dtype=np.int64)
    owners = np.repeat(np.arange(len(sizes)), sizes)
    heights = np.cumsum(1 - ARITY[ops]) - owners
    _require((heights >= 1).all() and (heights[starts[1:] - 1] == 1).all(), "a program is broken")

    args, leaves = np.zeros(len(ops)), _numbers(packed.leaves)
    _require(np.count_nonzero(ops <= CONSTANT) == len(leaves), "a program lacks a leaf")
    args[ops <= CONSTANT] = leaves
    read, known = args[ops == VARIABLE], variables[owners[ops == VARIABLE]]
    _require(((read >= 0) & (read < known) & (read % 1 == 0)).all(), "a variable is undefined")
    return Programs(ops, args, starts)


def _encoding(file: _File) -> Encoding:
    kinds = dict(file.columns)
    _require(0 < len(kinds) == len(file.columns), "its columns are absent or repeated")
    names = {feature.name for feature in file.features}
    _require(len(names) == len(file.features), "a feature's name is repeated")
    for feature in file.features:
        sound = feature.column in kinds and suits(feature, kinds[feature.column])
        _require(sound, f"the feature {feature.name[:60]!r} does not fit a column")
        if isinstance(feature, Calendar):
            zone = file.readings.get(feature.column, UNKNOWN).zone
            _require(feature.zone == zone, f"{feature.name[:60]!r} is not in its column's zone")
    for reading in file.readings.values():
        shifts_of(reading.zone)  # refuses an unknown one
    _require(not file.source or set(kinds) <= set(file.source.columns), "its source lacks a column")
    return Encoding(
        file.columns, file.features, file.notes, {}, file.contested, file.readings, file.missing
    )
