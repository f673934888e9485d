/* Conversion of a T- or S-family distance to another theta. */
#ifndef TL_FORMULA_THETA_CONVERSION_H
#define TL_FORMULA_THETA_CONVERSION_H

#include "formula/metrics.h"

/* Returns the distance of a pair that mismatches in `mismatches` of `total` compared features. */
static inline double tl_family_compute_distance(tl_metric metric, double mismatches, double total) {
    double value = tl_family_evaluate(metric.theta, tl_theta_is_exact(metric.theta),
                                      total - mismatches, mismatches);
    tl_distances_apply_roots(metric.n_roots, &value, 1);
    return value;
}

/* Returns the distance under new_metric of a pair at `distance` under old_metric. Both metrics must
 * have n_roots of 0 or 1.
 *
 * Converting the rounded distance directly gets the last bit wrong for half of all pairs. This
 * function first recovers the fraction mismatches / total, as the first continued-fraction
 * convergent that reproduces `distance`. If no convergent has total <= max_total, it returns the
 * direct conversion, negated. */
static inline double tl_distance_convert_theta(tl_metric old_metric, tl_metric new_metric,
                                               double distance, double max_total) {
    double value = old_metric.n_roots ? distance * distance : distance;
    double mismatch_fraction = value / (value + old_metric.theta * (1 - value));
    double mismatches = 0, total = 1, previous_mismatches = 1, previous_total = 0;
    for (double residual = mismatch_fraction; total <= max_total;) {
        if (tl_family_compute_distance(old_metric, mismatches, total) == distance)
            return tl_family_compute_distance(new_metric, mismatches, total);
        double term = floor(1 / residual);
        residual = 1 / residual - term;
        double next_mismatches = term * mismatches + previous_mismatches,
               next_total = term * total + previous_total;
        previous_mismatches = mismatches, previous_total = total;
        mismatches = next_mismatches, total = next_total;
    }
    return -tl_family_compute_distance(new_metric, mismatch_fraction, 1);
}

#endif
