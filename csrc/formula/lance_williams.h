/* The two definitions of a linkage distance: the recurrence of Lance and Williams (1967), and the
 * equivalent reduction over member pairs. All other C code calls these functions. */
#ifndef TL_FORMULA_LANCE_WILLIAMS_H
#define TL_FORMULA_LANCE_WILLIAMS_H

#include "runtime/common.h"

typedef enum {
    TL_SINGLE,
    TL_COMPLETE,
    TL_AVERAGE,
    TL_WEIGHTED,
    TL_WARD,
    TL_CENTROID,
    TL_MEDIAN,
    TL_FLEXIBLE,
    TL_EML /* Ward's update, for merges that need not join a closest pair */
} tl_method;

/* The parameters of the merge of clusters x and y. */
typedef struct {
    tl_method method;
    double size_x, size_y;
    double height;
    double beta; /* used by TL_FLEXIBLE only */
} tl_merge_params;

/* Returns the distance between the merged cluster and a cluster of size w whose distances to x and
 * y are p and q. The order of operations is SciPy's; any other order rounds differently and changes
 * ties. */
TL_INLINE double tl_lance_williams_update(tl_merge_params merge, double p, double q, double w) {
    double u = merge.size_x, v = merge.size_y, h = merge.height;
    switch (merge.method) {
    case TL_SINGLE:
        return tl_min_f64(p, q);
    case TL_COMPLETE:
        return tl_max_f64(p, q);
    case TL_AVERAGE:
        return (u * p + v * q) / (u + v);
    case TL_WEIGHTED:
        return 0.5 * (p + q);
    case TL_WARD:
    case TL_EML: {
        double t = 1 / (u + v + w);
        double square = (w + u) * t * p * p + (w + v) * t * q * q - w * t * h * h;
        /* Under EML two centroids can coincide, and rounding can then make `square` negative. */
        return sqrt(merge.method == TL_EML ? tl_max_f64(square, 0) : square);
    }
    case TL_CENTROID:
        return sqrt((u * p * p + v * q * q - u * v * h * h / (u + v)) / (u + v));
    case TL_MEDIAN:
        return sqrt(0.5 * (p * p + q * q) - 0.25 * h * h);
    case TL_FLEXIBLE: { /* the order of operations of R's agnes */
        double alpha = (1 - merge.beta) / 2;
        return alpha * p + alpha * q + (1 - (alpha + alpha)) * h;
    }
    }
    return NAN;
}

/* Single, complete, average, weighted and Ward distances are reductions over all pairs of members.
 * The weight of a pair is the product of its members' weights, which sum to 1 within each
 * cluster. */
typedef enum { TL_REDUCE_MIN, TL_REDUCE_MAX, TL_REDUCE_MEAN, TL_REDUCE_MEAN_SQUARE } tl_reduction;

TL_INLINE tl_reduction tl_method_get_reduction(tl_method method) {
    return method == TL_SINGLE     ? TL_REDUCE_MIN
           : method == TL_COMPLETE ? TL_REDUCE_MAX
           : method == TL_WARD     ? TL_REDUCE_MEAN_SQUARE
                                   : TL_REDUCE_MEAN;
}

TL_INLINE double tl_reduction_get_identity(tl_reduction reduction) {
    return reduction == TL_REDUCE_MIN ? INFINITY : reduction == TL_REDUCE_MAX ? -INFINITY : 0;
}

/* Returns the accumulator updated with one distance. The minimum and maximum ignore `weight`. */
TL_INLINE double tl_reduction_accumulate(tl_reduction reduction, double accumulator, double weight,
                                         double distance) {
    if (reduction == TL_REDUCE_MIN)
        return tl_min_f64(accumulator, distance);
    if (reduction == TL_REDUCE_MAX)
        return tl_max_f64(accumulator, distance);
    return accumulator + weight * (reduction == TL_REDUCE_MEAN ? distance : distance * distance);
}

/* Returns Ward's distance between clusters of sizes u and v from their TL_REDUCE_MEAN_SQUARE. A
 * cluster's variance is its sum of squares divided by its size, and mean_square minus both
 * variances is the squared distance between the centroids. Cancellation can make that slightly
 * negative, so it is clamped to 0. */
TL_INLINE double tl_ward_compute_distance(double mean_square, double u, double variance_u, double v,
                                          double variance_v) {
    return sqrt(tl_max_f64(2 * u * v / (u + v) * (mean_square - (variance_u + variance_v)), 0));
}

/* Returns what a Ward merge at `height` adds to the sum of squares. */
TL_INLINE double tl_ward_compute_cost(double height) {
    return height * height / 2;
}

/* Returns the variance of the union of clusters of sizes u and v. */
TL_INLINE double tl_ward_merge_variances(double u, double variance_u, double v, double variance_v,
                                         double height) {
    return (u * variance_u + v * variance_v + tl_ward_compute_cost(height)) / (u + v);
}

#endif
