// Served pages work without this. It only puts the forms and the keyboard where they are wanted.
"use strict";

const forms = document.getElementById("forms");
if (forms) document.querySelector("#candidate [data-forms]")?.replaceWith(forms);

const wanted = ["[aria-invalid]", ".refusal", ".answer"].map((one) => document.querySelector(one));
(wanted.find(Boolean) ?? document.querySelector(".notice"))?.focus();
