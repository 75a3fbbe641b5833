package dev.nettyrdma.differential;

/** An event in the form that is compared. The state is the channel's at that moment. */
record Line(Event event, String text, String state) {
    Line withoutState() {
        return new Line(event, text, "");
    }

    @Override
    public String toString() {
        return text + state;
    }
}
