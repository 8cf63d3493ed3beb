// Scrolling, dragging and zooming a drawing, and which part of it is in sight.
import { type PointerEvent, type RefObject, useEffect, useEffectEvent, useLayoutEffect, useState } from "react";
import { flushSync } from "react-dom";
import type { Point, Size } from "./columns.ts";
import type { Rect } from "./layout.ts";

const MARGIN = 28;
const MIN_ZOOM = 0.35;
/** A drawing shrinks by itself only as far as it stays easy to read. */
const MIN_AUTOMATIC_ZOOM = 0.8;
const MAX_ZOOM = 1.5;
/** What is drawn changes only when the view has moved this far. */
const TILE = 96;

export interface Viewport {
  readonly zoom: number;
  /** The room that the drawing takes, and where in that it begins, in pixels of the screen. */
  readonly extent: Size;
  readonly origin: Point;
  /** In the drawing's own units, with some to spare. */
  readonly inSight: Rect;
  readonly zoomBy: (factor: number) => void;
  readonly fit: () => void;
  readonly reveal: (rect: Rect) => void;
  readonly drag: (event: PointerEvent<HTMLElement>) => void;
}

function clamp(value: number, least: number, most: number): number {
  return Math.max(least, Math.min(most, value));
}

function useWindowOf(scroller: RefObject<HTMLElement | null>): Rect {
  const [rect, setRect] = useState<Rect>({ x: 0, y: 0, width: 0, height: 0 });
  useLayoutEffect(() => {
    const element = scroller.current;
    if (!element) return undefined;
    const measure = (): void => {
      const { scrollLeft, scrollTop, offsetWidth: width, offsetHeight: height } = element;
      const next = { x: scrollLeft - (scrollLeft % TILE), y: scrollTop - (scrollTop % TILE), width, height };
      setRect((old) => (JSON.stringify(old) === JSON.stringify(next) ? old : next));
    };
    const observer = new ResizeObserver(measure);
    observer.observe(element);
    element.addEventListener("scroll", measure);
    measure();
    return () => {
      observer.disconnect();
      element.removeEventListener("scroll", measure);
    };
  }, []);
  return rect;
}

export function useViewport(scroller: RefObject<HTMLElement | null>, drawing: Size): Viewport {
  const frame = useWindowOf(scroller);
  const [chosenZoom, setZoom] = useState<number>();
  const fitting = Math.min(1, (frame.width - 2 * MARGIN) / drawing.width, (frame.height - 2 * MARGIN) / drawing.height);
  const zoom = chosenZoom ?? Math.max(fitting, MIN_AUTOMATIC_ZOOM);
  const extent = {
    width: Math.floor(drawing.width * zoom) + 2 * MARGIN,
    height: Math.floor(drawing.height * zoom) + 2 * MARGIN,
  };
  const origin = {
    x: MARGIN + Math.max(0, Math.floor((frame.width - extent.width) / 2)),
    y: MARGIN + Math.max(0, Math.floor((frame.height - extent.height) / 2)),
  };

  const zoomTo = (wanted: number): void => {
    const element = scroller.current;
    if (!element) return;
    const next = clamp(wanted, MIN_ZOOM, MAX_ZOOM);
    const keepMiddle = (scrolled: number, length: number): number =>
      ((scrolled + length / 2) * next) / zoom - length / 2;
    const target = [keepMiddle(element.scrollLeft, frame.width), keepMiddle(element.scrollTop, frame.height)] as const;
    flushSync(() => setZoom(next));
    element.scrollTo(...target);
  };
  const onWheel = useEffectEvent((event: WheelEvent) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoomTo(zoom * Math.exp(clamp(-event.deltaY, -20, 20) / 150));
  });
  useEffect(() => {
    const element = scroller.current;
    // React's own wheel listener is passive, and could not keep the page from zooming.
    element?.addEventListener("wheel", onWheel, { passive: false });
    return () => element?.removeEventListener("wheel", onWheel);
  }, []);

  return {
    zoom,
    extent,
    origin,
    inSight: {
      x: (frame.x - TILE) / zoom,
      y: (frame.y - TILE) / zoom,
      width: (frame.width + 3 * TILE) / zoom,
      height: (frame.height + 3 * TILE) / zoom,
    },
    zoomBy: (factor) => zoomTo(zoom * factor),
    fit: () => zoomTo(fitting),
    reveal: ({ x, y, width, height }) => {
      const element = scroller.current;
      // What is near comes just into sight. What is far comes to the middle, with its surroundings.
      const nearest = (scrolled: number, room: number, start: number, length: number): number => {
        const [least, most] = [(start + length) * zoom + 2 * MARGIN - room, start * zoom];
        const target = clamp(scrolled, Math.min(least, most), most);
        return Math.abs(target - scrolled) > room / 2 ? Math.min(most, (least + most) / 2) : target;
      };
      element?.scrollTo(
        nearest(element.scrollLeft, element.clientWidth, x, width),
        nearest(element.scrollTop, element.clientHeight, y, height),
      );
    },
    drag: ({ buttons, movementX, movementY, pointerType }) => {
      if (buttons === 1 && pointerType === "mouse") scroller.current?.scrollBy(-movementX, -movementY);
    },
  };
}
