// The sessions, with what really carries each of their channels.

import { byId, count, duration, el, keyed, setChildren } from "./dom.js";

const WARNINGS = ["stale", "degraded", "hoarding"];

export function showSessions({ world, frames }, own) {
  const sessions = world.sessions.toSorted((a, b) => b.embodiments.length - a.embodiments.length);
  setChildren(byId("sessions"), sessions.map((session) => {
    const channels = frames?.find(({ session_id }) => session_id === session.id)?.channels ?? [];
    return keyed(session.id, sessionView(session, channels, session.id === own?.ready.session_id ? own : undefined));
  }));
}

function sessionView({ agent, embodiments, state, safe_state, actions, task }, channels, own) {
  return el("article.session",
    el("h3",
      el("span.name", agent.name),
      el("small", own ? "this page" : embodiments.join(", ") || "observer"),
      state === "suspended" && el("span.tag.warn", "disconnected"),
      safe_state && el("span.tag.warn", "safe state")),
    task && el("p.task", task.content.map(({ text }) => text).join(" ")),
    actions.map(actionView),
    channels.length > 0 && el("table",
      el("thead", el("tr", ["channel", "binding", "Hz", "median", "dropped"].map((heading) => el("th", heading)))),
      el("tbody", channels.map((stats) => keyed(stats.channel_id, channelView(stats))))),
    own?.fallbacks.map(({ binding, reason }) => el("p.note.fallback", `Not ${binding}: ${reason}`)));
}

function actionView({ type, state, progress, clamped }) {
  return el("p.action",
    el(`span.tag.${state === "executing" ? "good" : "warn"}`, state.replace("_", " ")),
    type + (progress > 0 ? `, ${Math.round(100 * progress)} %` : ""),
    clamped && el("span.tag.warn", "limited"));
}

function channelView(stats) {
  const { channel, binding, rate_hz, latency_ns, dropped } = stats;
  return el(stats.frames > 0 ? "tr" : "tr.unused",
    el("th", channel, WARNINGS.filter((warning) => stats[warning]).map((warning) => el("span.tag.warn", warning))),
    el("td", binding || "none"),
    el("td", count(Math.round(rate_hz))),
    el("td", latency_ns?.p50 ? duration(latency_ns.p50) : "–"),
    el("td", count(dropped)));
}
