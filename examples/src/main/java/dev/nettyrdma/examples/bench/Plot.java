package dev.nettyrdma.examples.bench;

import java.math.BigDecimal;
import java.util.EnumMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** A line per peer over a few categories, on a logarithmic scale. */
final class Plot {
    private static final int WIDTH = 820;
    private static final int HEIGHT = 460;
    private static final int LEFT = 70;
    private static final int RIGHT = WIDTH - 160;
    private static final int TOP = 70;
    private static final int BOTTOM = HEIGHT - 40;
    /** By peer, so that a peer has the same colour in every plot. */
    private static final List<String> COLOURS = List.of(
            "#d55e00", "#8c2d04", "#e69f00", "#b8a000", "#0072b2", "#56b4e9", "#009e73", "#cc79a7", "#777777",
            "#000000");

    private final String title;
    private final String subtitle;
    private final List<String> labels;
    private final Map<Peer, List<Double>> lines = new EnumMap<>(Peer.class);
    private final StringBuilder svg = new StringBuilder();

    Plot(String title, String subtitle, List<String> labels) {
        this.title = title;
        this.subtitle = subtitle;
        this.labels = labels;
    }

    /** One value per label; NaN leaves the point out. */
    void add(Peer peer, List<Double> values) {
        lines.put(peer, values);
    }

    String toSvg() {
        var range = lines.values().stream()
                .flatMap(List::stream)
                .filter(value -> value > 0)
                .mapToDouble(Math::log10)
                .summaryStatistics();
        int low = (int) Math.floor(range.getMin());
        int high = Math.max(low + 1, (int) Math.ceil(range.getMax()));

        svg.setLength(0);
        emit(
                "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' font-family='sans-serif' font-size='12'>",
                WIDTH, HEIGHT);
        emit("<rect width='100%%' height='100%%' fill='white'/>");
        emit("<text x='%d' y='28' font-size='17' font-weight='bold'>%s</text>", LEFT, escape(title));
        emit("<text x='%d' y='48' fill='#666'>%s</text>", LEFT, escape(subtitle));
        drawGrid(low, high);
        int legendY = TOP;
        for (var line : lines.entrySet()) {
            String colour = COLOURS.get(line.getKey().ordinal() % COLOURS.size());
            drawLine(line.getValue(), colour, low, high);
            emit("<rect x='%d' y='%d' width='18' height='4' fill='%s'/>", RIGHT + 36, legendY - 2, colour);
            emit("<text x='%d' y='%d'>%s</text>", RIGHT + 60, legendY + 4, line.getKey());
            legendY += 22;
        }
        emit("</svg>");
        return svg.toString();
    }

    private void drawGrid(int low, int high) {
        for (int power = low; power <= high; power++) {
            for (int step : power < high ? List.of(1, 2, 5) : List.of(1)) {
                BigDecimal value = BigDecimal.valueOf(step, -power);
                double y = y(value.doubleValue(), low, high);
                emit("<path d='M%d %.1fH%d' stroke='%s'/>", LEFT, y, RIGHT, step == 1 ? "#ccc" : "#eee");
                emit("<text x='%d' y='%.1f' text-anchor='end'>%s</text>", LEFT - 8, y + 4, value.toPlainString());
            }
        }
        for (int i = 0; i < labels.size(); i++) {
            emit("<text x='%.1f' y='%d' text-anchor='middle'>%s</text>", x(i), BOTTOM + 22, escape(labels.get(i)));
        }
    }

    private void drawLine(List<Double> values, String colour, int low, int high) {
        StringBuilder points = new StringBuilder();
        for (int i = 0; i < values.size(); i++) {
            if (values.get(i) > 0) {
                double y = y(values.get(i), low, high);
                points.append(String.format(Locale.ROOT, "%.1f,%.1f ", x(i), y));
                emit("<circle cx='%.1f' cy='%.1f' r='3.5' fill='%s'/>", x(i), y, colour);
            }
        }
        emit("<polyline points='%s' fill='none' stroke='%s' stroke-width='2'/>", points, colour);
    }

    private double x(int index) {
        return LEFT + (RIGHT - LEFT) * (index + 0.5) / labels.size();
    }

    private static double y(double value, int low, int high) {
        return BOTTOM - (BOTTOM - TOP) * (Math.log10(value) - low) / (high - low);
    }

    @SuppressWarnings("AnnotateFormatMethod")
    private void emit(String format, Object... arguments) {
        svg.append(String.format(Locale.ROOT, format, arguments)).append('\n');
    }

    private static String escape(String text) {
        return text.replace("&", "&amp;").replace("<", "&lt;");
    }
}
