"""The settings of --method teacher."""

from hdsa.config import Declared, setting


class TeacherSettings(Declared):
    """teacher, the default with --target"""

    teacher_weight: float = setting(1.0, "Weight of the loss on the teacher's labels.", "schedulable", ge=0)
    teacher_reviews: int = setting(16_000, "The second stage lasts for about this many target reviews.", ge=1)
    teacher_work: float = setting(1.5, "But it may cost at most this many times the first stage.", gt=0)
    teacher_sharpening: float = setting(2.0, "Multiplies the teacher's logits.", gt=0)
    teacher_word_dropout: float = setting(0.3, "Least share of target tokens hidden from the student.", ge=0, lt=1)
    teacher_centring: float = setting(4.0, "How strongly the vectors of the target's own words are centred.", ge=0)
    teacher_every: int = setting(32, "Steps between rounds of labelling.", ge=1)
