"""The words by which a table says how far a result stands."""

from waitlist.domain.vocabulary.spelling import by_word, key

#: The single letters are those of HL7's table 0085.
_STATUSES = by_word(
    {
        "final": "f, u, v, b, final, fin, final result, final report, result final, report final, "
        "finalized, finalised, final - verified, verified, ver, result verified, auto verified, "
        "clinically verified, auth, auth (verified), authorised, authorized, auto authorised, "
        "auto authorized, clinically authorised, authenticated, validated, auto validated, "
        "clinically validated, complete, completed, comp, resulted, reported, released, signed, "
        "approved, confirmed, valid, ok, reviewed, filed",
        "corrected": "c, a, corrected, cor, corr, c - corrected, corrected result, correction, "
        "corrected report, result corrected, corrected final, final - corrected, amended, "
        "amendment, amended result, amended report, final - amended, appended, addendum, addended, "
        "modified, auth (modified), modified/amended/corrected, edited, edited result, "
        "edited result - final, final - edited, revised, revised report, changed, updated",
        "preliminary": "p, r, i, s, o, preliminary, prelim, preliminary result, partial, interim, "
        "preliminary report, provisional, pending, result pending, pending verification, "
        "awaiting verification, awaiting authorisation, awaiting validation, unverified, "
        "not verified, not yet verified, unconfirmed, unvalidated, not validated, not final, "
        "unauth, unauthorised, unauthorized, not authorised, not authorized, registered, unknown, "
        "in progress, in process, in lab, incomplete, ordered, collected, received, anticipated, "
        "transcribed, sent",
        "cancelled": "x, d, w, n, cancelled, canceled, cancel, can, canc, cx, cancelled by lab, "
        "canceled by lab, result cancelled, result canceled, test cancelled, test canceled, "
        "order cancelled, order canceled, error, in error, entered in error, erroneous, deleted, "
        "delete, del, withdrawn, retracted, rescinded, rejected, specimen rejected, invalid, "
        "invalidated, void, voided, discarded, incorrect, wrong patient, not done, not performed, "
        "discontinued, removed, credited, duplicate",
        "superseded": "superseded, superceded, replaced, obsolete, overwritten",
    }
)


def result_status(text: str) -> str | None:
    """One of "final", "corrected", "preliminary", "cancelled" and "superseded"."""
    return _STATUSES.get(key(text))
