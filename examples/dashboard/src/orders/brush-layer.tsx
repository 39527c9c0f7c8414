import { useRef, useState, type KeyboardEvent, type PointerEvent, type ReactNode } from 'react';
import type { Brush } from './controls';

/** Buckets of equal width, whose keys are `first`, `first + step` and so on up to `last`. */
export interface Axis {
  readonly first: number;
  readonly last: number;
  readonly step: number;
}

/** Returns the horizontal position of the start of the bucket `key`, from 0 to 1. */
export const getPosition = ({ first, last, step }: Axis, key: number): number =>
  clamp((key - first) / (last + step - first), 0, 1);

export const toPercent = (fraction: number): string => `${100 * fraction}%`;

const clamp = (value: number, min: number, max: number): number => Math.min(Math.max(value, min), max);

/** Returns `brush` moved by `distance`, or as far as the axis allows. */
function moveBrush(axis: Axis, [first, last]: Brush, distance: number): Brush {
  const offset = clamp(distance, axis.first - first, axis.last - last);
  return [first + offset, last + offset];
}

/** The number of buckets by which each key moves a handle. */
const KEY_DISTANCES: Record<string, number> = {
  ArrowLeft: -1,
  ArrowDown: -1,
  ArrowRight: 1,
  ArrowUp: 1,
  PageDown: -7,
  PageUp: 7,
  Home: -Infinity,
  End: Infinity,
};

/** A pointer that moves fewer pixels than this has clicked. */
const MIN_DRAG_DISTANCE = 3;

interface Drag {
  readonly startX: number;
  /** Returns the brush for the key under the pointer. */
  readonly getBrush: (key: number) => Brush;
  hasMoved: boolean;
}

interface Props {
  /** The name of the brushed field, for the labels of the handles. */
  readonly label: string;
  readonly axis: Axis;
  readonly brush: Brush | undefined;
  readonly onChange: (brush: Brush | undefined) => void;
  readonly formatBrush: (brush: Brush) => string;
  /** Returns the tooltip of the bucket under the pointer. */
  readonly renderTooltip: (key: number) => ReactNode;
}

/** Selects a range of the buckets of the chart under it, by pointer or keyboard. */
export function BrushLayer({ label, axis, brush, onChange, formatBrush, renderTooltip }: Props): ReactNode {
  const [hoveredKey, setHoveredKey] = useState<number>();
  const drag = useRef<Drag>(undefined);
  const [first, last] = (brush ?? [axis.first, axis.last]).map((key) =>
    clamp(key, axis.first, axis.last),
  ) as [number, number];

  function getPointerKey({ currentTarget, clientX }: PointerEvent): number {
    const { left, width } = currentTarget.getBoundingClientRect();
    const index = Math.floor(((clientX - left) / width) * ((axis.last - axis.first) / axis.step + 1));
    return clamp(axis.first + index * axis.step, axis.first, axis.last);
  }

  function setBrush(next: Brush | undefined): void {
    if (next?.[0] !== brush?.[0] || next?.[1] !== brush?.[1]) onChange(next);
  }

  function startDrag(event: PointerEvent): void {
    if (event.button !== 0) return;
    event.currentTarget.setPointerCapture(event.pointerId);
    const startKey = getPointerKey(event);
    const { part } = (event.target as HTMLElement).dataset;
    const anchor = part === 'start' ? last : part === 'end' ? first : startKey;
    const getBrush: Drag['getBrush'] =
      part === 'range'
        ? (key) => moveBrush(axis, [first, last], key - startKey)
        : (key) => [Math.min(anchor, key), Math.max(anchor, key)];
    drag.current = { startX: event.clientX, getBrush, hasMoved: false };
    setHoveredKey(undefined);
  }

  function handlePointerMove(event: PointerEvent): void {
    const key = getPointerKey(event);
    if (!drag.current) return setHoveredKey(key);
    drag.current.hasMoved ||= Math.abs(event.clientX - drag.current.startX) >= MIN_DRAG_DISTANCE;
    if (drag.current.hasMoved) setBrush(drag.current.getBrush(key));
  }

  /** A click beside the brush clears it. */
  function handlePointerUp(event: PointerEvent): void {
    const key = getPointerKey(event);
    if (drag.current?.hasMoved === false && (key < first || key > last)) setBrush(undefined);
  }

  function handleKeyDown(event: KeyboardEvent, part: 'start' | 'end'): void {
    if (event.key === 'Escape') return setBrush(undefined);
    const distance = (KEY_DISTANCES[event.key] ?? 0) * axis.step;
    if (distance === 0 || event.altKey || event.metaKey) return;
    event.preventDefault();
    if (event.shiftKey) setBrush(brush && moveBrush(axis, [first, last], distance));
    else if (part === 'start') setBrush([clamp(first + distance, axis.first, last), last]);
    else setBrush([first, clamp(last + distance, first, axis.last)]);
  }

  const [left, right] = [getPosition(axis, first), getPosition(axis, last + axis.step)];
  const hoveredPosition =
    hoveredKey === undefined ? undefined : getPosition(axis, hoveredKey + axis.step / 2);
  return (
    <div
      className="brush"
      data-active={brush !== undefined}
      onPointerDown={startDrag}
      onPointerMove={handlePointerMove}
      onPointerUp={handlePointerUp}
      onPointerLeave={() => setHoveredKey(undefined)}
      onLostPointerCapture={() => (drag.current = undefined)}
    >
      {brush && <div data-part="range" style={{ left: toPercent(left), width: toPercent(right - left) }} />}
      {(['start', 'end'] as const).map((part) => {
        const key = part === 'start' ? first : last;
        return (
          <div
            key={part}
            data-part={part}
            style={{ left: toPercent(part === 'start' ? left : right) }}
            role="slider"
            tabIndex={0}
            aria-label={`${label}: ${part} of the range`}
            aria-description="Arrow keys resize the range, Shift and arrow keys move it, and Escape clears it."
            aria-valuemin={axis.first}
            aria-valuemax={axis.last}
            aria-valuenow={key}
            aria-valuetext={formatBrush([key, key])}
            onKeyDown={(event) => handleKeyDown(event, part)}
          />
        );
      })}
      {hoveredPosition !== undefined && (
        <div className="crosshair" style={{ left: toPercent(hoveredPosition) }}>
          <span style={{ translate: toPercent(-hoveredPosition) }}>{renderTooltip(hoveredKey!)}</span>
        </div>
      )}
    </div>
  );
}
