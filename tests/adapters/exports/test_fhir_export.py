import json

from fhir.resources.R4B.bundle import Bundle
from fhir.resources.R4B.riskassessment import RiskAssessment
from pytest import approx


def test_forecasts_are_valid_fhir_in_percent(cli, steady, steady_db):
    bundle = json.loads(cli("fhir", "--db", steady_db, "--patient-system", "urn:oid:2.999").stdout)
    resources = [entry.resource for entry in Bundle.model_validate(bundle).entry]
    assert all(isinstance(resource, RiskAssessment) for resource in resources)
    assert len({resource.id for resource in resources}) == len(steady.run(7))

    first, stored = resources[0], next(iter(steady.run(7)))
    assert first.basis[0].identifier.value == stored["listing_id"]
    assert first.subject.identifier.system == "urn:oid:2.999"
    assert first.meta.security[0].code == "HTEST"
    within_91 = [p for p in first.prediction if str(p.whenPeriod.end) == "2021-06-01"]
    percentages = [float(prediction.probabilityDecimal) for prediction in within_91]
    assert percentages[0] == approx(100 * stored["death_91"], abs=1e-3)
    assert sum(percentages) == approx(100, abs=1e-2)


def test_an_identifier_names_one_assessment_and_is_the_same_in_each_export(steady):
    def identifiers(run):
        return {
            entry["resource"]["identifier"][0]["value"] for entry in steady.fhir(run=run)["entry"]
        }

    assert identifiers(7) == identifiers(7)
    assert len(identifiers(6) | identifiers(7)) == len(steady.run(6)) + len(steady.run(7))
