package dev.nettyrdma.internal.lane.nic;

import dev.nettyrdma.internal.link.Frame;

/**
 * Keeps one link from sending a frame for which its peer has posted no receive. Each end grants the other a window of
 * frames, and reports those that it has taken: in the flags of its own frames, or else in a {@link Frame#CREDIT}.
 */
final class FrameCredit {
    static final int MAX_WINDOW = 0xffff;
    /** A report is due after this many frames, or half a window. */
    private static final int REPORT_FRAMES = 16;

    /** 0 for a peer of the first release, which knows no credit. */
    private int peerWindow;
    /** The frames sent that the peer has not reported. */
    private int sent;
    /** The window that the peer was last told. */
    private int window;
    /** The frames taken that the peer has not heard of. */
    private int taken;
    /** Until a frame has come, the peer may not have joined its end to this one. */
    private boolean heard;

    /** Returns the window for this end's address. It stays the same if the address is asked for again. */
    int firstWindow(int wanted) {
        if (window == 0) {
            window = wanted;
        }
        return window;
    }

    void onPeerAddress(int firstWindow) {
        peerWindow = firstWindow;
    }

    boolean isOn() {
        return peerWindow > 0;
    }

    boolean maySend() {
        return sent < peerWindow || !isOn();
    }

    /** Whether the peer has reported every frame. */
    boolean isAllTaken() {
        return sent == 0;
    }

    /** Counts a frame whose header is written, and adds a report to it. */
    void onSend(long header) {
        if (isOn()) {
            sent++;
            int reported = Math.min(taken, Frame.MAX_TAKEN);
            taken -= reported;
            Frame.taken(header, reported);
        }
    }

    /** Takes note of an untrusted frame. Returns whether that is all there is to it. */
    boolean onReceive(long frame) {
        if (!isOn()) {
            return false;
        }
        heard = true;
        boolean report = Frame.type(frame) == Frame.CREDIT;
        sent -= Math.clamp(report ? Frame.received(frame) : Frame.taken(frame), 0, sent);
        if (report) {
            peerWindow = Math.clamp(Frame.position(frame), 1, MAX_WINDOW);
        }
        // Or each report would call for another.
        taken += !report || (Frame.flags(frame) & Frame.COUNTED) != 0 ? 1 : 0;
        return report;
    }

    /** {@code wanted} is the window that the receive queue can give now. A larger one can wait until the peer sends. */
    boolean isReportDue(int wanted) {
        return heard && (isPeerShort() || (maySend() && (wanted < window || (wanted > window && taken > 0))));
    }

    private boolean isPeerShort() {
        return taken >= Math.clamp(window / 2, 1, REPORT_FRAMES);
    }

    /** Only a report that the peer needs to go on is free. Any other uses credit, or a paused peer could get too many. */
    void writeReport(long header, int wanted) {
        boolean counted = !isPeerShort();
        window = wanted;
        Frame.write(header, Frame.CREDIT, counted ? Frame.COUNTED : 0, 0, window, taken, 0);
        taken = 0;
        sent += counted ? 1 : 0;
    }
}
