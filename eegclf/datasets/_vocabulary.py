"""What a mark's text says: a seizure, its onset or end, a denial, or only perhaps a seizure."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

TUH_SEIZURES = (
    "seiz", "fnsz", "gnsz", "spsz", "cpsz", "absz", "tnsz", "cnsz", "tcsz", "atsz", "mysz",
)  # fmt: skip

_CODE = rf"{'|'.join(TUH_SEIZURES)}|s?gtcs?|gtcsz|f?btcs?|fias"
_WORD = rf"(?:seizures?|szs?|szr|ictal|{_CODE})"
_SEIZURE = re.compile(rf"\b{_WORD}(?:onset|start|begin|end|offset|stop)?\b")
# These codes have other meanings within a sentence, as in "3 cps".
_CODE_ALONE = re.compile(r"(?:CPS|SPS|FAS)(?:[\W_]+(?i:onset|start|end|offset|stop))?[\W\d_]*")
_NOT_EPILEPTIC = r"(?:non ?epileptic|psychogenic|functional|dissociative|pnes)"
# In "no response during seizure", the "no" is not about the seizure.
_ADJECTIVE = r"(?!(?:during|in|at|on|with|to|since) )\w+"
_DENIED = re.compile(
    rf"\b(?:(?:ictal )?inter ?ictal(?: ictal)? continuum|ictal spect)\b"
    rf"|\b(?:pre|post|inter|peri|non|pseudo|anti|false|denies|w o|{_NOT_EPILEPTIC}) {_WORD}\b"
    rf"|\b(?:before|after|between|prior to|outside(?: of)?|(?:history|absence|free|risk) of"
    r"|neg(?:ative)? for)"
    rf"(?: the| any| a)? {_WORD}\b"
    rf"|\b(?:no|not|without|never) (?:{_ADJECTIVE} ){{0,3}}{_WORD}\b"
    rf"|\b{_WORD} (?:free|negative|ruled out|false|medications?|meds?|precautions?|history|risk"
    rf"|prediction|pre$|post$|{_NOT_EPILEPTIC})\b"
)
_ANSWERED_NO = re.compile(rf"{_WORD}(?: activity)?\W+(?:no|none|false)\W*$", re.IGNORECASE)
# "Seizure 0" may be the first of several, and "0 seizures" is none.
_COUNTED_NONE = re.compile(r"(?i)(?<![\w.:])(?:0|zero) (?:seizures|szs)\b|(?:seizures|szs)\W+0\W*$")
_OTHER = re.compile(
    r"bckg|background|normal|baseline|art[ei]facts?|(?:pre|post|inter)ictal|nonseizure"
)
# The words of marks that a technician makes in any recording, such as "eyes open".
_ROUTINE = re.compile(
    r"(?:(?:art[ei]facts?|noise|noisy|bad|muscle|emg|ecg|movements?|moving|chewing|electrodes?|pop"
    r"|eyes?|open(?:ed)?|closed?|blink(?:s|ing)?|photic|stim\w*|hz|hv|hyperventilation|impedances?"
    r"|calibration|check|sleep|asleep|stage|n|rem|awake|wake|drowsy|arousal|spindles?|spikes?|ieds?"
    r"|sharp|waves?|slowing|normal|background|baseline|eeg|recording|start|end|on|off)(?: |$))+"
    rf"|{_NOT_EPILEPTIC}(?: \w+)?"
)
_ROUTINE_TOPIC = re.compile(r"\b(?!(?:eeg|n|hz|start|end|on|off|waves?)\b)\w")
# What a detection program says about itself, such as Persyst's "@SeizuresProcessed".
_STATUS = re.compile(
    rf"\b{_WORD} (?:processed|processing|analy[sz](?:is|ed|er)|algorithm|monitor(?:ing)?|trends?"
    r"|engine|module|burden|settings?|threshold|sensitivity|search|scan(?:ning)?|screening|count"
    r"|review (?:complete\w*|done|start\w*|end\w*)|(?:det(?:ect(?:ion|or)s?)?|alarms?) "
    r"(?:is |was )?(?:on|off|start(?:ed)?|stop(?:ped)?|(?:en|dis)abled|paused|resumed|running))\b"
    rf"|\b(?:processed|analy[sz]\w+|reviewed|screen\w+|monitor\w*|check\w*|scan\w*) for {_WORD}\b"
)
_DOUBTFUL = re.compile(
    r"\?|\b(?:possible|possibly|poss|probable|probably|suspected|suspicious|questionable|maybe"
    r"|query|uncertain|equivocal|unconfirmed|candidate|r o|rule out|like|button|alarm|alert"
    r"|detector|detections?|detected|probability|persyst)\b"
    rf"|\bauto(?:matic|mated)? {_WORD}\b|\b{_WORD} protocol\b"
)
# Signs, loose terms, rarer codes, misspellings, and the word in other languages.
_SUGGESTIVE = re.compile(
    r"\b(?:\w*s[ei]{1,2}zi?ur\w*|seisur\w*|seiz\w+|\w{1,4}sz|sz[a-z]?|ictus|convuls\w*|epilepticus|n?cse|eses"
    r"|tonic|clonic|atonic|myoclon\w+|absences?|spasms?|auras?|fits?|attacks?|episodes?|spells?"
    r"|(?:grand|petit) mal|automatisms?|jerk\w*|shaking|stiffening|unresponsive\w*|subclinical"
    r"|electrographic|evolving|ueo|eec|push ?button|button press\w*|event button|xl ?event"
    r"|focal (?:aware|impaired|to bilateral|(?:non ?)?motor)|(?:focal|generali[sz]ed) onset"
    r"|(?:complex|simple) partial|tcs|fia|hypermotor|ictl|roham"
    r"|(?:patient|pt|clinical|typical|habitual|epileptic) event|epileptic activity|lvfa|birds"
    r"|\w*anf[aä]ll\w*|krampf\w*|crises?|crisis?|aanval\w*|napad\w*|záchvat\w*|nöbet\w*|kohtaus)\b"
    r"|^(?:(?:epi )?event|e?se|cps|sps|fas|ncs|t ?c|[fg]s|epilepsy)(?: (?:onset|start))?$"
    r"|发作|發作|発作|抽搐|痙攣|けいれん|발작|경련|приступ|судорог"
)
_ORIGIN = re.compile(
    r"(?:(?:left|right|bilateral|focal|partial|generali[sz]ed|unknown|(?:non ?)?motor|temporal"
    r"|frontal|parietal|occipital|central|lobe)(?: |$))+"
)
_NEGATION = re.compile(rf"\b(?:no|not|without|{_NOT_EPILEPTIC})\b")

_BEGINS = re.compile(
    r"\b(?:seizure|sz|ictal)?(?:onset|start(?:s|ed)?|begins?|beginning)\b|\bon$"
    r"|\b(?:(?:anfalls)?beginn|anfang|début|inicio|início|inizio|начало)\b|开始|開始|시작"
)
_ENDS = re.compile(
    r"\b(?:seizure|sz|ictal)?(?:end(?:s|ed)?|offset|stop(?:s|ped)?|finish(?:ed)?|termination)\b"
    r"|\b(?:seizure|sz) (?:ceased|resolved)$"
    r"|\b(?:off|over)$|\b(?:(?:anfalls)?ende|einde|fin|fim|конец)\b|结束|結束|終了|종료"
)
_ELECTRICAL = r"(?:eeg|electrographic(?:al)?|electric(?:al)?|electro ?clinical)"
_EDGE = r"(?:onset|start|begins?|ends?|offset|stop|termination)"
_QUALIFIED = re.compile(
    rf"\b(?:({_ELECTRICAL}|clinical|clin) {_EDGE}\b|^{_EDGE} ({_ELECTRICAL}|clinical|clin)$)"
)
_BARE = re.compile(r"onset|end(?:s|ed)?|offset|stop(?:s|ped)?|termination")
_OTHER_SUBJECT = re.compile(
    r"\b(?:sleep|stim\w*|photic|hv|hyperventilation|art[ei]facts?|recording|video|calibration|dc)\b"
)

_UNTYPED = re.compile(
    r"(?i)^(?:comment|note|marker)/|^(?:y|yes|true|unknown|unspecified|n/?a)$|(?<!type)[\s#_]\d+$"
    r"|(?<![^\W_])(?:(?:seizures?|seiz|szs?|szr|ictal)(?:onset|start|begins?)?"
    r"|(?:onset|start(?:s|ed)?|begins?)(?=[\W\d_]*$))(?![^\W\d_])"
)

Subject = Literal["seizure", "electrical", "clinical", "bare", "other"]


@dataclass(frozen=True)
class Meaning:
    """What a text is about, and whether it marks the onset or the end of that.

    "EEG onset" is electrical, "clinical end" clinical and "offset" bare: none names a seizure.
    """

    subject: Subject
    edge: Literal["onset", "end"] | None
    words: str


@lru_cache(maxsize=4096)
def meaning(text: str, pattern: str | None = None) -> Meaning:
    """Read a text. `pattern` replaces the words for a seizure."""
    words = _words(text)
    # In "sz end, started talking", the seizure's own clause decides.
    edge = _edge(next(filter(_SEIZURE.search, re.split(" [,;] ", words)), "")) or _edge(words)
    if re.search(pattern, text, re.IGNORECASE) if pattern else _is_seizure(text, words):
        return Meaning("seizure", edge, words)
    if _BARE.fullmatch(words):
        return Meaning("bare", edge, words)
    qualified = _QUALIFIED.search(words)
    # "EEG start" is the start of the recording as often as that of a seizure.
    if (
        qualified is None
        or qualified[0] in ("eeg start", "start eeg", "eeg begin", "eeg begins", "begin eeg")
        or any(rule.search(words) for rule in (_SEIZURE, _DOUBTFUL, _NEGATION, _OTHER_SUBJECT))
    ):
        return Meaning("other", edge, words)
    clinical = (qualified[1] or qualified[2]).startswith("clin")
    return Meaning("clinical" if clinical else "electrical", edge, words)


def _edge(words: str) -> Literal["onset", "end"] | None:
    return "onset" if _BEGINS.search(words) else "end" if _ENDS.search(words) else None


def names_seizure(text: str, pattern: str | None = None) -> bool:
    """Whether a text marks a seizure, its onset or its end. `pattern` replaces the words."""
    return meaning(text, pattern).subject == "seizure"


def seizure_type(text: str) -> str:
    """What a seizure's label says beyond that it is one: "Focal seizure 2" gives "Focal".

    A code such as "sz_foc_ia" stays whole. It is "" for "sz", "seizure onset" and "unknown".
    """
    if re.fullmatch(r"(?i)sz[_-](?!onset|start|end|\d)[\w-]+", text):
        return text
    left = " ".join(_UNTYPED.sub(" ", text).split()).strip(" _-:;,./#()")
    return left if re.search(r"[^\W\d_]", left) else ""


def denies_seizure(text: str) -> bool:
    """Whether a text says that its stretch is not a seizure: "interictal", "bckg", "artefact"."""
    words = _words(text)
    return bool(_SEIZURE.search(words) or _OTHER.fullmatch(words)) and not _mentions(text, words)


def is_routine(text: str) -> bool:
    """Whether all of a text is about something else: "muscle artefact", "eyes closed"."""
    words = _words(text)
    rhythmic = re.search(r"spikes? waves?", words)  # Spike-wave may be an absence.
    return bool(_ROUTINE.fullmatch(words) and _ROUTINE_TOPIC.search(words) and not rhythmic)


def describes_seizure(text: str) -> bool:
    """Whether a text gives a seizure's kind or signs without the word: "focal", "tonic-clonic"."""
    return bool(_ORIGIN.fullmatch(_words(text))) or suggests_seizure(text)


def doubts_seizure(text: str) -> bool:
    """Whether a text only suspects a seizure: "sz?", "possible", "seizure button"."""
    return bool(_DOUBTFUL.search(_words(text))) and not denies_seizure(text)


@lru_cache(maxsize=4096)
def suggests_seizure(text: str) -> bool:
    """Whether a text might mark a seizure: "seizure", "sz?", "convulsion", "Anfall", "UEO"."""
    words = _words(text)
    if _mentions(text, words):
        return not _STATUS.search(words)
    if _SEIZURE.search(words) or _OTHER.fullmatch(words) or _NEGATION.search(words):
        return False
    onset = _QUALIFIED.search(words) and "onset" in words and not _OTHER_SUBJECT.search(words)
    return bool(onset or _SUGGESTIVE.search(words))


def looks_misdecoded(text: str) -> bool:
    """Whether a text looks like bytes of another code page, read as Windows-1252."""
    text = re.sub(r"µ[Vsg]|[°±]|\s", "", text)
    special = [letter for letter in text if not letter.isascii()]
    if not all(letter <= "\xff" or letter.encode("cp1252", "ignore") for letter in special):
        return "\ufffd" in text
    symbols = any(not letter.isalpha() for letter in special)
    dense = len(special) > 1 and len(special) >= 0.4 * len(text)
    return bool(re.search(r"[^\0-\x7f]{3}|[\x80-\x9f]", text)) or (symbols and dense)


def _words(text: str) -> str:
    """Lower-case words, and the marks that part clauses: "SeizureOnset_2" -> "seizure onset"."""
    text = unicodedata.normalize("NFKC", text)  # Japanese keyboards type full-width letters.
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])|(?<=EEG)(?=[A-Za-z]{3})", " ", text).lower()
    # BrainVision puts the marker's type first.
    spaced = re.sub(r"^(?:comment|note|marker)/", "", spaced)
    return " ".join(re.findall(r"[^\W\d_]+|[?,;]", spaced))


def _mentions(text: str, words: str) -> bool:
    if _CODE_ALONE.fullmatch(text):
        return True
    return bool(_SEIZURE.search(_DENIED.sub(",", words))) and not (
        _ANSWERED_NO.search(text) or _COUNTED_NONE.search(text)
    )


def _is_seizure(text: str, words: str) -> bool:
    by_program = re.match(r"@[A-Z]", text)  # Persyst starts its own comments so.
    return _mentions(text, words) and not (
        by_program or _DOUBTFUL.search(words) or _STATUS.search(words)
    )
