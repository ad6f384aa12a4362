"""A run's settings, with a type for each objective. The table in docs/recipes.md is made from these."""

import math
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from msgspec import Meta

from polcli.errors import PolcliError
from polcli.model.block import Amount, Count, Units
from polcli.model.header import LargeResult, Purpose, Scale
from polcli.model.ops import Width, Widths
from polcli.training.data.degradations import REAL, Degradation

DEFAULT_MINUTES = 30
BUDGET = ("steps", "minutes")

Subcommand = Literal["paired", "noisy", "unpaired", "style", "multi", "refiner", "autoencoder"]
Share = Annotated[float, Meta(ge=0, le=1)]
Decay = Annotated[float, Meta(ge=0, le=0.99999)]
Side = Annotated[int, Meta(ge=16, le=8192)]
Zoom = Annotated[tuple[Annotated[float, Meta(ge=0.1, le=16)], ...], Meta(min_length=1, max_length=2)]
Levels = Annotated[tuple[Annotated[int, Meta(ge=0, le=4)], ...], Meta(min_length=1)]


def _key(default: Any, meaning: str) -> Any:
    return field(default_factory=lambda: default, metadata={"meaning": meaning})


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """Every run"""

    objective: Subcommand = _key("paired", "The subcommand, with which it must agree")
    preset: Literal["compact", "paper"] = _key("compact", "As `--preset`")
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = _key(0, "As `--seed`")
    steps: Annotated[int, Meta(ge=1)] | None = _key(None, "The budget in steps")
    minutes: Annotated[float, Meta(gt=0, le=1e9)] | None = _key(None, "The budget in minutes; 30 if neither is given")
    validations: Count = _key(5, "How many validations the budget is divided by")
    size: Annotated[int, Meta(ge=0, le=8192)] = _key(0, "The pictures' shorter side; 0, and `noisy`, keep it")
    crop: Side = _key(48, "The side of the pieces that are cut from them")
    batch: Width = _key(8, "Crops in a step, for each process")
    widths: Widths = _key((48, 64), "The block's channels at ½ size, ¼ size and so on; or the encoder's")
    learning_rate: Amount = _key(3e-3, "The optimiser's rate")
    momentum: Decay = _key(0.95, "The optimiser's momentum")
    plateau: Decay = _key(0.0, "The share of the budget before the rate falls, in a straight line, to zero")
    bfloat16: bool = _key(False, "Use mixed precision on a CPU that has instructions for it")

    def __post_init__(self) -> None:
        """Subclasses check that their settings agree with each other."""

    @property
    def is_paper(self) -> bool:
        return self.preset == "paper"

    @property
    def seconds(self) -> float:
        """The budget in time; infinite if there is only one in steps."""
        return 60 * (self.minutes or (math.inf if self.steps else DEFAULT_MINUTES))

    def progress(self, step: int, seconds: float) -> float:
        """The share of the budget spent. With both steps and minutes, the first to run out counts."""
        return max(step / (self.steps or math.inf), seconds / self.seconds)


@dataclass(frozen=True, kw_only=True)
class TaskRecipe(Recipe):
    """Every run but `autoencoder`"""

    description: str = _key("", "Shown by `polcli tasks`")
    aliases: tuple[str, ...] = _key((), "Other names, for a shipped task")
    purpose: Purpose = _key("restoration", "`restoration` or `translation`; only the first takes `--grain`")
    large_result: LargeResult = _key("add", "How a result [gets back](applying.md#large-pictures) from `size`")
    crisp: bool = _key(False, "Its edges stay sharp when it is enlarged")
    units_top: Units = _key(0, "Residual units at ½ size")
    units_down: tuple[Units, ...] = _key((0,), "Residual units at each further size, before the smaller ones")
    units_up: tuple[Units, ...] = _key((2,), "The same, after them")
    gated: bool = _key(False, "A learned mask says where the block acts")
    smooth: bool = _key(False, "The block has no grid to stamp a motif on, and cannot tell its place in the picture")
    grain: bool = _key(False, "The working memory starts with noise, from which the block can make texture")
    step_size: Amount = _key(1.0, "An iteration is z + step_size × res(z)")
    blocks: Count = _key(1, "So many independent blocks in a row make one iteration, as in the paper's baseline")
    branches: Count = _key(4, "As `--branches`")
    n_min: Count = _key(3, "The least n in training")
    n_max: Count = _key(4, "The largest n in training, and of auto-n")
    progressive: Share = _key(0.1, "The share of the budget in which n first grows from 1")
    growth_steps: Annotated[int, Meta(ge=0)] = _key(0, "If not 0, n grows at least once in so many steps")
    average: Decay = _key(0.995, "The decay of the averaged weights, which the task file gets")

    def __post_init__(self) -> None:
        if self.n_min > self.n_max:
            raise PolcliError(f"n_min ({self.n_min}) is above n_max ({self.n_max}); lower it.")
        if not len(self.widths) - 1 == len(self.units_down) == len(self.units_up):
            raise PolcliError("units_down and units_up do not fit widths; give one for each width but the first.")
        if (narrowest := self.discriminator_widths[0]) % self.branches:
            raise PolcliError(
                f"{self.branches} branches do not divide the discriminator's {narrowest} channels; "
                f"use a power of two up to {narrowest}."
            )

    @property
    def discriminator_widths(self) -> tuple[int, ...]:
        return 32, 64, 128


@dataclass(frozen=True, kw_only=True)
class RestoringRecipe(TaskRecipe):
    """`paired`, `refiner` and `noisy`"""

    turns: Annotated[int, Meta(ge=1, le=4)] = _key(1, "In how many quarter turns each crop is used; a GPU is then fed")
    early_weight: Amount = _key(0.1, "The weight of the error after each iteration but the last")
    overshoot: Share = _key(0.1, "The share of steps that start beyond `n_max`")
    discriminator_share: Share = _key(0.08, "The end of the budget, in which only the discriminator learns")
    threshold: Annotated[float, Meta(ge=-1e6, le=1e6)] = _key(0.1, "Auto-n stops when fewer dB are left to gain")
    visible_error: Amount = _key(0.0, "Those dB count errors as if this many levels were added, which nobody sees")


@dataclass(frozen=True, kw_only=True)
class PairedRecipe(RestoringRecipe):
    """`paired` and `refiner`"""

    degrade: tuple[str, ...] = _key((), "The lines of `--degrade`")
    specialists: dict[str, tuple[str, ...]] = _key({}, "Shipped tasks, each with the further lines that it is to get")
    scale: Scale = _key(1, "As `--scale`")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.scale == 1 and any(line.shrinks for line in self.degradation().lines):
            raise PolcliError("small teaches a task to enlarge; give --scale too, or use shrink to keep the size.")

    def degradation(self) -> Degradation:
        return Degradation(self.degrade or [REAL], list(self.specialists.values()), self.scale)


@dataclass(frozen=True, kw_only=True)
class StyleRecipe(TaskRecipe):
    """`style`"""

    target_size: Side = _key(640, "The shorter side at which the paintings are studied")
    palette: Share = _key(0.5, "How far a photo's colours move towards those of the paintings")
    saturation: Amount = _key(1.0, "A factor on the colours after that, for paintings whose photographs are dull")
    stroke_length: Annotated[float, Meta(ge=0, le=64)] = _key(12.0, "Half the length of the underpainting's strokes")
    stroke_width: Annotated[float, Meta(ge=1, le=12)] = _key(5.0, "Their width; both are in pixels at `size`")
    stroke_waviness: Share = _key(
        0.6, "How far they stray from the paintings' usual direction, where the photo is flat"
    )
    stroke_contrast: Amount = _key(1.5, "How much they differ in lightness, where 1 is as in the paintings")
    stroke_hue: Amount = _key(3.75, "The same for their hue")
    outline: Share = _key(0.0, "How dark a line the underpainting has along contours")
    sketch_share: Share = _key(0.5, "The start of the budget, in which only the underpainting is learned")
    style_weight: Amount = _key(0.4, "After that, the paintings' surface; the underpainting's has weight 1")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.smooth and self.grain):
            raise PolcliError("A style's strokes need smooth and grain; set both, or start from a task that has them.")


@dataclass(frozen=True, kw_only=True)
class AdversarialRecipe(TaskRecipe):
    """`unpaired` and `multi`"""

    method: Literal["cycle", "one-sided", "reverse"] = _key("one-sided", "As `--method`; or set by `--reverse-of`")
    coarse: tuple[tuple[Amount, Amount], ...] = _key(
        (), "Pairs of a share of the budget and a count of longer iterations that stand for n; not for `--reverse-of`"
    )
    jitter: Share = _key(0.0, "Crops are moved by up to this share of their side, and turned and scaled to match")
    backbone: str = _key("resnet18.a1_in1k", "A convolutional timm network, for validation and for `one-sided`")
    critic_rate: Amount = _key(1e-3, "Adam's rate for critics and discriminators")
    identity_weight: Amount = _key(5.0, "A picture that needs no change must get none; not for `--reverse-of`")

    @property
    def discriminator_widths(self) -> tuple[int, ...]:
        return (64, 128, 256, 512) if self.is_paper else super().discriminator_widths


@dataclass(frozen=True, kw_only=True)
class CycleRecipe(AdversarialRecipe):
    """`--method cycle`, and `multi`"""

    cycle_weight: Amount = _key(10.0, "A round trip must return the picture; the adversarial loss has weight 1")


@dataclass(frozen=True, kw_only=True)
class FeatureRecipe(AdversarialRecipe):
    """`--method one-sided`, and `--reverse-of`"""

    backbone_levels: Levels = _key((1, 2, 3), "Which of the backbone's levels, from 0 to 4, give the features")
    critic_weight: Amount = _key(1.0, "The critic's adversarial loss")
    frechet_weight: Amount = _key(0.0, "The Fréchet distance between the features of results and of the target")
    change_weight: Amount = _key(1.5, "The L1 penalty on change")
    shifted: bool = _key(False, "The backbone sees each picture mirrored at random and moved by up to 8 px")
    shift_weight: Amount = _key(0.0, "With `shifted` and `one-sided`: a moved input must give the moved result")
    subject: str = _key("", "For `one-sided`: a timm vision transformer that finds the subject, or its parts")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.critic_weight or self.frechet_weight):
            raise PolcliError("critic_weight and frechet_weight are both 0, so nothing would be learned; raise one.")

    @property
    def n_is_a_strength(self) -> bool:
        """Whether every step runs all of a fixed n, so that smaller and larger ones have to be taught apart."""
        return self.n_min == self.n_max > 1 and not (self.coarse or self.shift_weight or self.progressive)


@dataclass(frozen=True, kw_only=True)
class OneSidedRecipe(FeatureRecipe):
    """`unpaired --method one-sided`"""

    background_weight: Amount = _key(20.0, "The further L1 penalty on change beside the subject")
    neutral_weight: Amount = _key(10.0, "The pictures of `--neutral` must get no change")
    transplant_weight: Amount = _key(0.0, "What is removed from a source picture damages a target one, making a pair")


@dataclass(frozen=True, kw_only=True)
class ReverseRecipe(FeatureRecipe):
    """`unpaired --reverse-of`"""

    sketch_share: Share = _key(0.5, "The start of the budget, in which only the pairs are learned")
    pair_weight: Amount = _key(30.0, "The distance from a made picture's result to its original")
    shrunk_weight: Amount = _key(0.7, "A real picture must change as it does when it is shrunk; a pair has weight 1")
    zoom: Zoom = _key((0.6, 4.0), "The range of factors by which the pairs are enlarged")
    pattern: bool = _key(False, "The task undoes a pattern, and not a colour, so it learns on faint ones in any light")


@dataclass(frozen=True, kw_only=True)
class MultiRecipe(CycleRecipe):
    """`multi`"""

    class_weight: Amount = _key(1.0, "A result must be taken for one of its target domain")
    recycle_from: Share = _key(0.5, "The share of the budget after which recycling is trained")


@dataclass(frozen=True, kw_only=True)
class MultiOneSidedRecipe(MultiRecipe, FeatureRecipe):
    """`multi --method one-sided`"""

    pose_weight: Amount = _key(0.0, "The L1 distance to the sketches")
    teacher_share: Annotated[float, Meta(gt=0, lt=1)] = _key(
        0.2, "The start of the budget, in which their teacher learns"
    )
    sketch_share: Share = _key(0.0, "Until this share of the budget, the block learns only the sketches")
    neutral_weight: Amount = _key(10.0, "The pictures of `--neutral` must get no change")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.pose_weight and not self.subject:
            raise PolcliError("pose_weight needs a subject to find the poses; name one, or set pose_weight to 0.")


# By subcommand and method.
KINDS: dict[tuple[str, str | None], type[Recipe]] = {
    ("autoencoder", None): Recipe,
    ("paired", None): PairedRecipe,
    ("refiner", None): PairedRecipe,
    ("noisy", None): RestoringRecipe,
    ("style", None): StyleRecipe,
    ("unpaired", "one-sided"): OneSidedRecipe,
    ("unpaired", "cycle"): CycleRecipe,
    ("unpaired", "reverse"): ReverseRecipe,
    ("multi", "one-sided"): MultiOneSidedRecipe,
    ("multi", "cycle"): MultiRecipe,
}
