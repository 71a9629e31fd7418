/*
 * The change from the coordinates that the sampler sees to the model's parameters.
 *
 * The programs add each log Jacobian, less a constant, to the target. The posterior is therefore the
 * same for any coordinate data, and good data make it close to a standard Normal. The functions are
 * pure, because stanli supports neither `jacobian +=` nor tuples.
 */

/**
 * softplus(free) - free for the positive parameters, and 0 for the others.
 *
 * Its sum is minus the log Jacobian of the softplus.
 *
 * @param positive 1 for a parameter that a softplus keeps above zero, and otherwise 0
 */
vector compute_softplus_offset(vector free, data vector positive) {
  return positive .* log1p_exp(-free);
}

/** Where entry (p, q), with q <= p, lies in a lower triangle that is stored row by row. */
int triangle(int p, int q) {
  return (p * (p - 1)) %/% 2 + q;
}

/**
 * The participants' effects, from coordinates that are standard Normal given the shared parameters.
 *
 * A Normal approximation to each series' likelihood makes a participant's effects Normal too,
 * with precision L L' and mean (L L')^-1 y. Both follow the shared parameters, which removes the
 * funnel between effects and their scales whether the data say much or little. The result is
 * L'^-1 (L^-1 y + u), computed for all participants at once.
 *
 * Each effect moves W biomarkers: all of them, or one where their correlation is fitted.
 *
 * @param u a row a participant and a column an effect
 * @param participant_sd, observation_sd for each effect in turn, those of its W biomarkers
 * @param prior_precision between the effects of one kind
 * @param shift how far the shared parameters lie from the point of approximation
 * @param information by pair of effects, each series' information at unit noise
 * @param score by effect, each series' score at unit noise
 * @param pull by effect, how the score changes with the shifts that are numbered in `pulled`
 * @param pull_weight 1 where a column of `pull` concerns a biomarker, and otherwise 0
 * @return the effects, and in a last column each participant's log Jacobian
 */
matrix compute_participant_effects(matrix u, vector participant_sd, vector observation_sd,
    array[,] real prior_precision, vector shift, data array[] matrix information,
    data array[] matrix score, data array[] matrix pull, data array[,] int pulled,
    data matrix pull_weight) {
  int E = cols(u);
  int N = rows(u);
  int W = cols(pull_weight);
  int blocks = size(prior_precision);
  array[(E * (E + 1)) %/% 2] vector[N] L; // negated, but with reciprocals on its diagonal
  array[E] vector[N] solved;
  vector[N] volume;
  vector[E * W] weights = participant_sd ./ square(observation_sd);
  vector[E * W] minus_sd = -participant_sd; // With these signs, each update is one fused operation.
  for (p in 1 : E) {
    vector[W] weight = weights[(p - 1) * W + 1 : p * W];
    vector[N] y = score[p] * weight + pull[p] * ((pull_weight * weight) .* shift[pulled[p]]);
    for (q in 1 : p) {
      vector[N] entry = information[triangle(p, q)] * (weight .* minus_sd[(q - 1) * W + 1 : q * W]);
      if ((p - 1) %/% blocks == (q - 1) %/% blocks) {
        entry = entry - prior_precision[(p - 1) % blocks + 1, (q - 1) % blocks + 1];
      }
      for (r in 1 : q - 1) {
        entry = fma(L[triangle(p, r)], L[triangle(q, r)], entry);
      }
      if (q < p) {
        L[triangle(p, q)] = entry .* L[triangle(q, q)];
        y = fma(L[triangle(p, q)], solved[q], y);
      } else {
        entry = inv_sqrt(-entry);
        L[triangle(p, p)] = entry;
        if (p == 1) {
          volume = entry;
        } else {
          volume = volume .* entry;
        }
      }
    }
    solved[p] = y .* L[triangle(p, p)];
  }
  matrix[N, E + 1] z;
  for (back in 1 : E) {
    int p = E + 1 - back;
    vector[N] y = solved[p] + u[ : , p];
    for (r in p + 1 : E) {
      y = fma(L[triangle(r, p)], z[ : , r], y);
    }
    z[ : , p] = y .* L[triangle(p, p)];
  }
  z[ : , E + 1] = log(volume);
  return z;
}

/** Parameters on the scale where effects add: the log of the positive ones. */
vector additive_scale(vector value, data vector positive) {
  return (1 - positive) .* value + log(positive .* value + (1 - positive));
}
