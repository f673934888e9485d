/* Selects the source for a data layout. */
#include "source/constructors.h"

tl_source *tl_source_create(tl_context *context, const tl_data *data, bool for_sums) {
    switch (data->layout) {
    case TL_PACKED:
        return tl_packed_source_create(context, data, for_sums);
    case TL_SPARSE:
        return tl_sparse_source_create(context, data);
    case TL_MASKED:
        return tl_masked_bit_source_create(context, data);
    case TL_CATEGORICAL:
        return tl_categorical_source_create(context, data);
    case TL_POINTS:
        return tl_point_source_create(context, data);
    case TL_CONDENSED:
    case TL_CONDENSED_32:
        return tl_condensed_source_create(context, data);
    }
    return NULL;
}
