/** Apply effects to the curve's parameter `p`. They add to the baseline, and multiply the others. */
matrix shifted_by(data int p, matrix value, matrix shift) {
  if (p == 1) {
    return value + shift;
  }
  return value .* exp(shift);
}

/**
 * One curve parameter for every series, with a row a participant and a column a biomarker.
 *
 * Covariate effects X beta and participant effects z participant_sd add to the population's
 * baseline, which is in log2 units already. On the other parameters they are log multipliers.
 *
 * @param p the parameter's position in the curve, where 1 is the baseline; past the last, the
 *   result is only a placeholder
 * @param K the number of biomarkers
 * @param K_beta, blocks how many sets of covariate effects, and of participant effects: 1 or K
 * @param shared population values, participant SDs and covariate effects, end to end
 * @param z effects of unit variance, with a row a participant
 * @param varying, shifted each parameter's participant effect and covariate effects, or 0 for none
 */
matrix by_series(data int p, data int K, data int K_beta, data int blocks, vector shared, matrix z,
                 data matrix X, data array[] int varying, data array[] int shifted) {
  int N = rows(X);
  int C = cols(X);
  int P = size(varying);
  int q = p > P ? 0 : varying[p];
  int b = p > P ? 0 : shifted[p];
  int start = (P + max(varying)) * K + (b - 1) * C * K_beta;
  vector[K] population = shared[(min(p, P) - 1) * K + 1 : min(p, P) * K];
  vector[N] common_shift;
  if (b && K_beta == 1) {
    common_shift = X * shared[start + 1 : start + C];
  } else {
    common_shift = rep_vector(0, N);
  }
  // Outer products stand in for rep_matrix, whose gradient came out wrong here under Stan 2.39.
  matrix[N, K] value;
  if (p == 1) {
    value = ones_vector(N) * population' + common_shift * ones_row_vector(K);
  } else {
    value = exp(common_shift) * population';
  }
  for (c in 1 : (b && K_beta > 1 ? C : 0)) {
    value = shifted_by(p, value, X[ : , c] * shared[start + (c - 1) * K + 1 : start + c * K]');
  }
  if (q) {
    vector[K] participant_sd = shared[(P + q - 1) * K + 1 : (P + q) * K];
    if (blocks == 1) {
      value = shifted_by(p, value, z[ : , q] * participant_sd');
    } else {
      value = shifted_by(p, value, diag_post_multiply(z[ : , (q - 1) * K + 1 : q * K], participant_sd));
    }
  }
  return value;
}

/**
 * The inverse of the Cholesky factor of the correlation between `size` biomarkers.
 *
 * Its free parameters follow position `start` of `shared`. They are the inverse tanh of the
 * canonical partial correlations, row by row. Arrays of reals are used throughout, and sums of
 * slices read single entries, so that `shared` keeps its layout.
 */
array[,] real correlation_unmixing(vector shared, data int start, data int size) {
  array[size, size] real unmixing = rep_array(0.0, size, size);
  int at = start;
  for (k in 1 : size) {
    real left = 1; // the root of the variance that earlier biomarkers leave unexplained
    unmixing[k, k] = 1;
    for (j in 1 : k - 1) {
      at += 1;
      real free = sum(shared[at : at]);
      real entry = left * tanh(free);
      left /= cosh(free);
      for (i in 1 : j) {
        unmixing[k, i] -= entry * unmixing[j, i];
      }
    }
    for (j in 1 : k) {
      unmixing[k, j] /= left;
    }
  }
  return unmixing;
}

/** The inverse of that correlation matrix. */
array[,] real correlation_precision(vector shared, data int start, data int size) {
  array[size, size] real unmixing = correlation_unmixing(shared, start, size);
  array[size, size] real precision;
  for (k in 1 : size) {
    for (j in 1 : size) {
      precision[k, j] = dot_product(unmixing[ : , k], unmixing[ : , j]);
    }
  }
  return precision;
}

/** The log density, less a constant, of effects `z` that correlate within runs of `blocks`. */
real effects_log_density(matrix z, vector shared, data int start, data int blocks) {
  real total = 0;
  if (blocks == 1) {
    total = -0.5 * dot_self(to_vector(z)); // quicker than std_normal
  } else {
    int Q = cols(z) %/% blocks;
    array[blocks, blocks] real unmixing = correlation_unmixing(shared, start, blocks);
    for (k in 1 : blocks) {
      total += rows(z) * Q * log(unmixing[k, k]);
      for (q in 1 : Q) {
        vector[rows(z)] independent = unmixing[k, k] * z[ : , (q - 1) * blocks + k];
        for (j in 1 : k - 1) {
          independent = independent + unmixing[k, j] * z[ : , (q - 1) * blocks + j];
        }
        total -= 0.5 * dot_self(independent);
      }
    }
  }
  return total;
}
