"""The sample hospital's last delivery, rewritten as other systems might export it."""

import polars as pl

from tests.adapters.readers.support import SAMPLES

HOSPITAL = SAMPLES.parent / "hospital"
LAST = "2025-06-30"
FILES = ("candidates", "lab_results", "status_history", "dialysis", "exceptions")

MRN, NAME, VALUE = pl.col("PAT_MRN_ID"), pl.col("COMPONENT_NAME"), pl.col("ORD_VALUE")
NUMBER, STATUS = VALUE.cast(float, strict=False), pl.col("RESULT_STATUS")
URINE, STATE = pl.col("SPECIMEN_TYPE") == "Urine", pl.col("Waitlist Status")
DRAWN = pl.col("SPECIMN_TAKEN_TIME").str.to_datetime("%Y-%m-%d %H:%M:%S%.f")
REASON, DIAGNOSIS = pl.col("Removal Reason"), pl.col("Primary Diagnosis")
KINDS = ("DIRECT", "BILI", "INR", "CREAT", "SODIUM", "PREALB", "ALB")


def delivery(day=LAST):
    return {name: pl.read_csv(HOSPITAL / day / f"{name}.csv", infer_schema=False) for name in FILES}


def day(column, form="%Y-%m-%d"):
    return pl.col(column).str.to_datetime("%m/%d/%Y").dt.strftime(form)


def by_test(*values):
    """One of `values` for each of `KINDS`."""
    return pl.coalesce(
        pl.when(NAME.str.contains(kind)).then(pl.lit(value))
        for kind, value in zip(KINDS, values, strict=True)
    )


def standing(labs):
    """For systems that export only the results that stand."""
    draw = ["PAT_MRN_ID", "COMPONENT_NAME", "SPECIMN_TAKEN_TIME", "SPECIMEN_TYPE"]
    replaced = (STATUS == "Final") & (STATUS == "Corrected").any().over(draw)
    return labs.filter(~replaced & (STATUS != "Canceled"))


def cerner(candidates, lab_results, status_history, dialysis, exceptions):
    form, person = "%d-%b-%Y %H:%M:%S", ("9" + MRN).alias("PERSON_ID")
    names = ("Bili Direct", "Bili Total", "INR", "Creatinine Lvl", "Sodium Lvl", "Prealbumin")
    statuses = {"Final": "Auth (Verified)", "Corrected": "Modified", "Canceled": "In Error"}
    return {
        "txp_list": candidates.select(
            person,
            MRN=MRN,
            NAME_FULL_FORMATTED="PAT_NAME",
            TXP_EPISODE_ID="EPISODE_ID",
            BIRTH_DT_TM=day("BIRTH_DATE", form),
            SEX_DISP="SEX",
            PROGRAM=pl.col("Organ") + " Transplant",
            TXP_REFERRAL_DT_TM=day("Referral Date", form),
            TXP_WAITLIST_DT_TM=day("Center Waitlist Date", form),
            LIST_STATUS_DISP=STATE,
            REMOVAL_DT_TM=day("Removal Date", form),
            REMOVAL_REASON_DISP=REASON.replace("Died", "Expired"),
            DECEASED_DT_TM=day("DEATH_DATE", form),
        ),
        "clinical_event": lab_results.with_row_index("row", 7_000).select(
            MRN=MRN,
            EVENT_ID="row",
            EVENT_CD_DISP=pl.when(URINE).then(pl.lit("U ")).otherwise(pl.lit(""))
            + by_test(*names, "Albumin Lvl"),
            RESULT_VAL=VALUE,
            RESULT_UNITS_DISP="REFERENCE_UNIT",
            NORMALCY_DISP=pl.lit("N"),
            NORMAL_LOW=pl.lit("0.5"),
            EVENT_END_DT_TM=DRAWN.dt.strftime(form),
            VERIFIED_DT_TM=DRAWN.dt.offset_by("2h").dt.strftime(form),
            UPDT_DT_TM=DRAWN.dt.offset_by("3d").dt.strftime(form),
            VALID_UNTIL_DT_TM=pl.lit("31-Dec-2100 00:00:00"),
            RESULT_STATUS_DISP=STATUS.replace(statuses),
        ),
        "hx": status_history.select(
            person, BEG_EFFECTIVE_DT_TM=day("Status Date", form), LIST_STATUS_DISP=STATE
        ),
        "procedures": dialysis.select(
            person, PROC_DT_TM=day("Treatment Date", form), PROCEDURE="Modality"
        ),
        "meld_exc": exceptions.select(
            person, APPROVED_DT_TM=day("Approval Date", form), POINTS="Exception Score"
        ),
    }


def nhs(candidates, lab_results, status_history, dialysis, exceptions):
    form, who = "%d/%m/%Y", MRN.alias("Hospital No")
    names = ["Conjugated bilirubin", "Serum total bilirubin level"]
    names += ["International normalised ratio", "Serum creatinine", "Serum sodium"]
    names += ["Pre-albumin", "Serum albumin"]
    factor = by_test(17.1, 17.1, 1.0, 88.4, 1.0, 1.0, 10.0)
    reasons = {"Died": "Died on list", "Deceased Donor Transplant": "Transplanted - DBD"}
    suspended = STATE.replace("Inactive", "Suspended")
    return {
        "Waiting list": candidates.select(
            who,
            ("4" + MRN + "1").alias("NHS Number"),
            pl.col("EPISODE_ID").alias("Registration Ref"),
            day("BIRTH_DATE", form).alias("DOB"),
            pl.col("SEX").alias("Person Stated Gender"),
            pl.col("Organ").alias("List"),
            day("Center Waitlist Date", form).alias("Date placed on list"),
            suspended.alias("Current state"),
            day("Removal Date", form).alias("Date came off list"),
            REASON.replace(reasons).alias("Why"),
            day("DEATH_DATE", form).alias("Date of Death"),
        ),
        "Pathology": lab_results.select(
            who,
            DRAWN.dt.strftime(form).alias("Date Collected"),
            DRAWN.dt.strftime("%H:%M").alias("Time Collected"),
            DRAWN.dt.offset_by("1d").dt.strftime(form).alias("Date Authorised"),
            Investigation=by_test(*names),
            Result=(NUMBER * factor).round(6).cast(str).fill_null("Haemolysed"),
            UoM=by_test("µmol/L", "µmol/L", None, "micromol/L", "mmol/L", "mg/L", "g/L"),
            Material=pl.col("SPECIMEN_TYPE").replace({"Blood": "Serum", "Urine": "Random urine"}),
            State=STATUS.replace({"Final": "Authorised", "Corrected": "Amended"}),
        ),
        "Suspensions": status_history.select(
            who, day("Status Date", form).alias("With effect from"), suspended.alias("Changed to")
        ),
        "Renal": dialysis.select(
            who, day("Treatment Date", form).alias("Session Date"), Therapy=pl.lit("HDF")
        ),
        "Exceptions": exceptions.select(who, day("Approval Date", form).alias("Date agreed")),
    }


def unet(candidates, lab_results, status_history, dialysis, exceptions):
    form, who = "%m/%d/%Y", MRN.alias("Center Patient ID")
    reasons = {"Deceased Donor Transplant": "Deceased Donor tx, removed by tx center"}
    inactive = STATE.replace("Inactive", "Temporarily Inactive")
    labs = standing(lab_results).filter(~URINE & ~NAME.str.contains("DIRECT|PREALB"))
    headers = ["Bilirubin (mg/dL)", "INR", "Serum Creatinine (mg/dL)", "Serum Sodium (mEq/L)"]
    labs = labs.select(
        who,
        DRAWN.dt.strftime(form + " %I:%M %p").alias("Test Date"),
        test=by_test("", *headers, "", "Albumin (g/dL)"),
        value=VALUE,
    )
    return {
        "Candidate Report": candidates.select(
            who,
            pl.col("EPISODE_ID").alias("Waitlist ID"),
            pl.col("Organ").replace({"Liver": "LI", "Kidney": "KI"}),
            day("BIRTH_DATE", form).alias("Date of Birth"),
            pl.col("SEX").str.head(1).alias("Birth Sex"),
            day("Center Waitlist Date", form).alias("Add Date"),
            inactive.alias("Medical Urgency Status"),
            day("Removal Date", form).alias("Removal Date"),
            REASON.replace(reasons).alias("Removal Code Description"),
            day("DEATH_DATE", form).alias("Date of Death"),
        ),
        "MELD history": labs.pivot("test", values="value", aggregate_function="min"),
        "Status changes": status_history.select(
            who, day("Status Date", form).alias("Change Date"), inactive.alias("New Status")
        ),
        "Dialysis": dialysis.select(who, day("Treatment Date", form).alias("Date")),
        "NLRB": exceptions.select(
            who,
            day("Approval Date", form).alias("Effective Date"),
            pl.lit("12/31/2025").alias("Expiration Date"),
            pl.lit("Approved").alias("Case Status"),
            pl.col("Exception Score").alias("Approved Score"),
        ),
    }


def omop(candidates, lab_results, status_history, dialysis, exceptions):
    person = MRN.alias("person_id")
    concepts = by_test(3027597, 3024128, 3022217, 3016723, 3019550, 0, 3024561)
    people = candidates.unique("PAT_MRN_ID", maintain_order=True)
    return {
        "person": people.select(
            person,
            gender_concept_id=pl.col("SEX").replace({"Male": "8507", "Female": "8532"}),
            year_of_birth=day("BIRTH_DATE", "%Y"),
            birth_datetime=day("BIRTH_DATE", "%Y-%m-%d 00:00:00"),
            race_concept_id=0,
        ),
        "death": people.drop_nulls("DEATH_DATE").select(
            person, death_date=day("DEATH_DATE"), death_type_concept_id=32817
        ),
        "episode": candidates.select(
            person,
            episode_id="EPISODE_ID",
            episode_start_date=day("Center Waitlist Date"),
            episode_end_date=day("Removal Date"),
            episode_source_value="Organ",
            end_reason_source_value=REASON,
            status_source_value=STATE,
        ),
        "measurement": standing(lab_results)
        .with_row_index("measurement_id", 1)
        .select(
            "measurement_id",
            person,
            measurement_concept_id=pl.when(URINE).then(3017250).otherwise(concepts),
            measurement_date=DRAWN.dt.date(),
            measurement_datetime=DRAWN,
            measurement_type_concept_id=32856,
            operator_concept_id=4172703,
            value_as_number=NUMBER,
            value_as_concept_id=0,
            unit_concept_id=by_test(8840, 8840, 0, 8840, 8753, 0, 8713),
            range_low=0.5,
            visit_occurrence_id=12,
            measurement_source_value=NAME,
            value_source_value=VALUE,
        ),
        "observation": status_history.select(
            person, observation_date=day("Status Date"), value_as_string=STATE
        ),
        "procedure_occurrence": dialysis.select(
            person, procedure_date=day("Treatment Date"), procedure_source_value="Modality"
        ),
        "exception": exceptions.select(
            person, observation_date=day("Approval Date"), value_as_number="Exception Score"
        ),
    }


def mimic(candidates, lab_results, status_history, dialysis, exceptions):
    subject = MRN.alias("subject_id")
    item = pl.when(URINE).then(91).otherwise(by_test(92, 93, 94, 95, 96, 97, 98))
    labels = ["Creatinine", "Bilirubin, Direct", "Bilirubin, Total", "INR(PT)", "Creatinine"]
    began = day("Treatment Date", "%Y-%m-%d 09:00:00")
    return {
        "waitlist": candidates.select(
            subject,
            listing_id="EPISODE_ID",
            gender=pl.col("SEX").str.head(1),
            dob=day("BIRTH_DATE"),
            organ=pl.col("Organ").str.to_uppercase(),
            listdate=day("Center Waitlist Date"),
            status=pl.coalesce(REASON, STATE).str.to_uppercase(),
            outtime=day("Removal Date"),
            dod=day("DEATH_DATE"),
        ),
        "d_labitems": pl.DataFrame(
            {
                "itemid": range(91, 99),
                "label": [*labels, "Sodium", "Prealbumin", "Albumin"],
                "fluid": ["Urine", *["Blood"] * 7],
                "category": "Chemistry",
            }
        ),
        "labevents": standing(lab_results)
        .with_row_index("labevent_id", 1)
        .select(
            "labevent_id",
            subject,
            hadm_id=2_000_001,
            specimen_id=pl.col("labevent_id") // 5,
            itemid=item,
            charttime=DRAWN,
            storetime=DRAWN.dt.offset_by("1h"),
            value=pl.when(NUMBER > 3).then(pl.lit("___")).otherwise(VALUE),
            valuenum=NUMBER,
            valueuom="REFERENCE_UNIT",
            ref_range_lower=0.5,
            flag=pl.lit("abnormal"),
            priority=pl.lit("STAT"),
        ),
        "statusevents": status_history.select(subject, charttime=day("Status Date"), value=STATE),
        "procedureevents": dialysis.select(
            subject,
            starttime=began,
            endtime=began.str.replace(" 09", " 13"),
            label="Modality",
            statusdescription=pl.lit("FinishedRunning"),
        ),
        "exceptions": exceptions.select(subject, startdate=day("Approval Date")),
    }


def redcap(candidates, lab_results, status_history, dialysis, exceptions):
    def form(name, table, *columns, **named):
        rows = table.select(MRN.alias("mrn"), *columns, **named)
        return rows.with_columns(
            redcap_repeat_instrument=pl.lit(name, pl.String),
            redcap_repeat_instance=pl.int_range(1, pl.len() + 1).over("mrn"),
            **{f"{name}_complete": pl.lit("Unverified")},
        )

    labs = standing(lab_results).filter(~URINE & ~NAME.str.contains("DIRECT|PREALB"))
    names = ("", "lab_tbili", "lab_inr", "lab_creat", "lab_na", "", "lab_alb")
    labs = labs.select(MRN, lab_date=DRAWN, test=by_test(*names), value=NUMBER)
    labs = labs.pivot("test", values="value", aggregate_function="min")
    forms = [
        form(
            "listing",
            candidates,
            wl_id="EPISODE_ID",
            dob=day("BIRTH_DATE"),
            sex="SEX",
            organ="Organ",
            wl_date=day("Center Waitlist Date"),
            wl_status=STATE,
            wl_removal_date=day("Removal Date"),
            wl_removal_reason=REASON,
            death_date=day("DEATH_DATE"),
        ),
        form("labs", labs, pl.exclude("PAT_MRN_ID")),
        form("status_change", status_history, sc_date=day("Status Date"), sc_new=STATE),
        form("dialysis", dialysis, hd_date=day("Treatment Date")),
        form("exception", exceptions, exc_date=day("Approval Date"), exc_score="Exception Score"),
    ]
    return {"Liver_DATA_2025-06-30": pl.concat(forms, how="diagonal")}


STYLES = (cerner, nhs, unet, omop, mimic, redcap)
