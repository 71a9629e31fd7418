/*
 * The integral over time of a hazard ratio whose log follows a person's curve.
 *
 * Within each phase of a curve that log is linear in the time or, for a power law, in the log of
 * the time, so the integral has a closed form. Curve parameters have an entry for each person. The
 * integrals are over pieces, which belong to `person` and run from `start` to `end`.
 */

/**
 * The integral of exp(intercept + slope x) over the `width` that leads up to `last`.
 *
 * It is the integrand's higher end times (1 - exp(-|slope| width)) / |slope|, which cannot overflow
 * before the integrand does. Rounding off the corner of |slope| keeps it and its gradient precise
 * at and near a slope of 0, and errs by (1e-9 width)^2 / 24.
 */
vector exp_linear_integral(vector intercept, vector slope, vector last, vector width,
                           data array[] int person) {
  vector[rows(slope)] steepness = sqrt(square(slope) + 1e-18);
  vector[rows(slope)] height = intercept - log(steepness);
  vector[rows(slope)] fall = 0.5 * (steepness - slope);
  vector[rows(slope)] decay = -steepness;
  return exp(height[person] + slope[person] .* last + fall[person] .* width)
         .* -expm1(decay[person] .* width);
}

/** For each piece, the time from its person's knot to `time`, or 0 if that is before the knot. */
vector past(vector knot, data array[] int person, data vector time) {
  vector[rows(time)] since = time - knot[person];
  return hinge(since);
}

/**
 * The integral over each piece of exp(log_ratio + alpha (level - baseline)).
 *
 * A phase's width is exactly 0 for a piece outside it, however high the hazard within it.
 *
 * @param curve, theta_2, and so on, as in curve_level; the first of them is the time to the peak
 */
vector integrated_hazard_ratio(data int curve, real alpha, vector log_ratio, vector theta_2,
                               vector theta_3, vector theta_4, vector theta_5, vector theta_6,
                               data array[] int person, data vector start, data vector end) {
  int N = rows(log_ratio);
  int S = rows(end);
  vector[N] rise;
  if (curve == 1) {
    rise = alpha * theta_4;
  } else {
    rise = alpha * theta_3;
  }
  vector[N] at_peak = log_ratio + rise .* theta_2;

  // The last phase, in the time since it began.
  vector[N] knot;
  vector[N] at_knot;
  vector[N] slope;
  if (curve == 1) {
    knot = theta_2 + theta_3;
    at_knot = at_peak - alpha * (theta_5 .* theta_3);
    slope = -alpha * theta_6;
  } else if (curve == 2) {
    knot = theta_2;
    at_knot = at_peak;
    slope = -alpha * theta_4;
  } else {
    // With x = log(1 + (t - time_to_peak) / waning_scale), dt is waning_scale exp(x) dx.
    knot = theta_2;
    at_knot = at_peak + log(theta_5);
    slope = 1 - (alpha / log(2)) * theta_4;
  }
  vector[S] first = past(knot, person, start);
  vector[S] last = past(knot, person, end);
  if (curve == 3) {
    first = log1p(first ./ theta_5[person]);
    last = log1p(last ./ theta_5[person]);
  }
  vector[S] width = last - first;
  vector[S] total = exp_linear_integral(at_knot, slope, last, width, person);

  if (curve == 1) {
    vector[N] early = -alpha * theta_5;
    vector[S] waned = end - last - theta_2[person];
    vector[S] inside = waned - past(theta_2, person, start);
    vector[S] early_width = hinge(inside);
    total = total + exp_linear_integral(at_peak, early, waned, early_width, person);
  }
  vector[S] risen = end - past(theta_2, person, end);
  vector[S] rising = risen - start;
  vector[S] rise_width = hinge(rising);
  return total + exp_linear_integral(log_ratio, rise, risen, rise_width, person);
}
