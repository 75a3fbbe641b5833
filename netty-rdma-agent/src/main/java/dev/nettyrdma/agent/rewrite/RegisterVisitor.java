package dev.nettyrdma.agent.rewrite;

import org.jspecify.annotations.Nullable;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.FieldVisitor;
import org.objectweb.asm.Label;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;
import org.objectweb.asm.commons.GeneratorAdapter;

/** Calls the agent from {@code AbstractUnsafe.register}, which every channel passes, whoever made it. */
final class RegisterVisitor extends ClassVisitor {
    private static final String OUTER_FIELD = "this$0";

    private final Type owner;
    private @Nullable Type channel;

    RegisterVisitor(ClassVisitor next, Type owner) {
        super(Opcodes.ASM9, next);
        this.owner = owner;
    }

    @Override
    public FieldVisitor visitField(
            int access, String name, String descriptor, @Nullable String signature, @Nullable Object value) {
        if (name.equals(OUTER_FIELD)) {
            channel = Type.getType(descriptor);
        }
        return super.visitField(access, name, descriptor, signature, value);
    }

    @Override
    public MethodVisitor visitMethod(
            int access, String name, String descriptor, @Nullable String signature, String @Nullable [] exceptions) {
        MethodVisitor next = super.visitMethod(access, name, descriptor, signature, exceptions);
        return name.equals("register") && Type.getArgumentCount(descriptor) == 2
                ? new Prologue(next, new GeneratorAdapter(next, access, name, descriptor), this::callAgent)
                : next;
    }

    private void callAgent(GeneratorAdapter code, Label rest) {
        Type channelType = channel;
        if (channelType == null) {
            throw new IllegalStateException("it has no field for its channel");
        }
        Runnable loadChannel = () -> {
            code.loadThis();
            code.getField(owner, OUTER_FIELD, channelType);
        };
        Hook.REGISTER.call(code, loadChannel, () -> code.loadArg(0), () -> code.loadArg(1));
        code.unbox(Type.BOOLEAN_TYPE);
        code.ifZCmp(GeneratorAdapter.EQ, rest);
        code.returnValue();
    }
}
