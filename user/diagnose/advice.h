/* Fits a finding's next step to the signs that its callbacks showed. */
#pragma once

#include "diagnose/occurrences.h"
#include "diagnose/verdict.h"

/*
 * Writes `next`: the advice of the commonest signs, or the cause's own where they say too little.
 * It adds what they establish to the evidence, and lowers the confidence for what they leave open.
 */
void advice_give(struct finding *finding, const int64_t signs[SIGN_COUNT]);

/* Says what the commonest signs establish, with no advice. */
void advice_add_evidence(char text[DIAGNOSIS_TEXT_SIZE], const int64_t signs[SIGN_COUNT]);
