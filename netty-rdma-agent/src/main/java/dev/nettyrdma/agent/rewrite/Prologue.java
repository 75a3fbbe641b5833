package dev.nettyrdma.agent.rewrite;

import java.util.function.BiConsumer;
import org.objectweb.asm.Label;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.commons.GeneratorAdapter;

/** Puts code at the start of a method. That code returns, or jumps to the label that it is given to run the rest. */
final class Prologue extends MethodVisitor {
    private final GeneratorAdapter code;
    private final BiConsumer<GeneratorAdapter, Label> writer;

    Prologue(MethodVisitor next, GeneratorAdapter code, BiConsumer<GeneratorAdapter, Label> writer) {
        super(Opcodes.ASM9, next);
        this.code = code;
        this.writer = writer;
    }

    @Override
    public void visitCode() {
        super.visitCode();
        Label rest = new Label();
        writer.accept(code, rest);
        visitLabel(rest);
        visitFrame(Opcodes.F_SAME, 0, null, 0, null);
        // The method's first instruction may have a frame too, and two cannot share an offset.
        visitInsn(Opcodes.NOP);
    }
}
