import { useId, type ReactNode } from 'react';
import { BrushLayer, getPosition, toPercent, type Axis } from './brush-layer';
import type { Brush } from './controls';

interface Bucket {
  readonly key: number | null;
  readonly value: number | null;
}

interface Props {
  /** The name of the field on the horizontal axis. */
  readonly label: string;
  readonly shape: 'area' | 'bars';
  readonly axis: Axis;
  /** The horizontal axis has a label at each key that is a multiple of this. */
  readonly tickStep: number;
  readonly buckets: readonly Bucket[];
  readonly brush: Brush | undefined;
  readonly onChange: (brush: Brush | undefined) => void;
  readonly formatKey: (key: number) => string;
  readonly formatBrush: (brush: Brush) => string;
  readonly formatValue: (value: number) => string;
}

/** Returns the multiples of `step` from `min` to `max`. */
function getMultiples(step: number, min: number, max: number): number[] {
  const firstIndex = Math.ceil(min / step);
  return Array.from(
    { length: Math.floor(max / step) - firstIndex + 1 },
    (_, index) => (firstIndex + index) * step,
  );
}

/** Returns at most six round numbers, from 0 to at least `max`. */
function getValueTicks(max: number): number[] {
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(max / 5, 1)));
  const step = magnitude * [1, 2, 3, 5, 10].find((factor) => 5 * factor * magnitude >= max)!;
  return getMultiples(step, 0, Math.max(Math.ceil(max / step), 1) * step);
}

/** An area chart or a histogram, whose buckets can be brushed. Its SVG coordinates are from 0 to 1. */
export function BrushChart(props: Props): ReactNode {
  const { label, shape, axis, tickStep, buckets, brush, onChange, formatKey, formatBrush, formatValue } =
    props;
  const gradientId = useId();
  const maxValue = Math.max(0, ...buckets.map(({ value }) => value ?? 0));
  const valueTicks = getValueTicks(maxValue);
  const getX = (key: number | null, fraction: number): number =>
    getPosition(axis, key! + fraction * axis.step);
  const getY = (value: number | null): number => 1 - (value ?? 0) / valueTicks.at(-1)!;

  const line = buckets.map(({ key, value }) => `${getX(key, 0.5)},${getY(value)}`).join(' ');
  const marks =
    shape === 'bars' ? (
      <path
        className="columns"
        d={buckets
          .map(({ key, value }) => `M${getX(key, 0.1)},1V${getY(value)}H${getX(key, 0.9)}V1`)
          .join('')}
      />
    ) : (
      buckets.length > 0 && (
        <>
          <polygon
            fill={`url(#${gradientId})`}
            points={`${getX(buckets[0]!.key, 0.5)},1 ${line} ${getX(buckets.at(-1)!.key, 0.5)},1`}
          />
          <polyline points={line} />
        </>
      )
    );
  const [left, right] = brush ? [getX(brush[0], 0), getX(brush[1], 1)] : [0, 1];

  return (
    <div className="plot" role="group" aria-label={label}>
      {valueTicks.map((value) => (
        <div key={value} className="value-tick" style={{ top: toPercent(getY(value)) }}>
          {(maxValue > 0 || value === 0) && <span>{formatValue(value)}</span>}
        </div>
      ))}
      {getMultiples(tickStep, axis.first, axis.last).map((key) => (
        <span
          key={key}
          className="key-tick"
          style={{ left: toPercent(getX(key, shape === 'area' ? 0.5 : 0)) }}
        >
          {formatKey(key)}
        </span>
      ))}
      <svg className="unselected" viewBox="0 0 1 1" preserveAspectRatio="none" aria-hidden="true">
        {brush && marks}
      </svg>
      <svg
        viewBox="0 0 1 1"
        preserveAspectRatio="none"
        aria-hidden="true"
        style={{ clipPath: `inset(-2px ${toPercent(1 - right)} -2px ${toPercent(left)})` }}
      >
        <linearGradient id={gradientId} x2="0" y2="1">
          <stop stopOpacity="0.42" />
          <stop stopOpacity="0.04" offset="1" />
        </linearGradient>
        {marks}
      </svg>
      <BrushLayer
        label={label}
        axis={axis}
        brush={brush}
        onChange={onChange}
        formatBrush={formatBrush}
        renderTooltip={(key) => (
          <>
            {formatBrush([key, key])}{' '}
            <b>{formatValue(buckets.find((bucket) => bucket.key === key)?.value ?? 0)}</b>
          </>
        )}
      />
    </div>
  );
}
